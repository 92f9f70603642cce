"""AAC is encoded in slices. Here they are short, so that a few seconds hold many joins."""

import av
import numpy as np
import pytest

from stemsep.audio.containers import mp4
from stemsep.audio.encode import aac
from stemsep.formats.stem import writer
from stemsep.formats.stem.reader import open_stem_file
from stemsep.formats.stem.writer import StemFormat
from tests.support import audio_files as files
from tests.support.stem_files import raw_tracks, write_stem_file

SLICE = 34 * aac.PACKET
FRAMES = 5 * SLICE


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    monkeypatch.setattr(aac, "SLICE", SLICE)


def hits(seed, channels):
    """Sweeps with clicks at random, so that every kind of window meets a join."""
    clicks = np.random.default_rng(seed).random((channels, FRAMES)) < 1 / 3500
    return files.music(FRAMES, seed=seed) / 2 + np.float32(0.3) * clicks


TRACKS = [hits(0, 1), hits(1, 2), hits(2, 2), hits(3, 1), files.music(FRAMES)]


def write(path, tracks=TRACKS):
    return write_stem_file(path, [[track] for track in tracks], StemFormat())


def errors(path):
    """The error's level in dB, for each track and packet."""
    stem_file = open_stem_file(path)
    decoded = np.array([np.hstack(list(stem_file.blocks(track))) for track in range(5)])
    squares = np.square(decoded - TRACKS).reshape(5, 2, -1, aac.PACKET)
    return 10 * np.log10(squares.mean(axis=(1, 3)))


def test_no_packet_is_much_worse_than_without_slices(tmp_path, monkeypatch):
    write(tmp_path / "sliced")
    monkeypatch.setattr(aac, "SLICE", 2 * FRAMES)
    write(tmp_path / "whole")
    sliced, whole = errors(tmp_path / "sliced"), errors(tmp_path / "whole")
    assert (sliced.max(axis=1) < whole.max(axis=1) + 3).all()
    assert sliced.mean(axis=1) == pytest.approx(whole.mean(axis=1), abs=1)


def test_slices_are_joined_where_their_windows_agree():
    def packet(sequence, coder):  # the header of a pair of channels with a common window
        return bytes([0b001_0000_1, sequence << 5]) + coder * 1000 + b"\xe0"

    earlier, later = ([packet(0, coder)] * 33 for coder in (b"a", b"b"))
    later[26:28] = packet(1, b"b"), packet(2, b"b")
    assert aac.join(earlier, later) == 29


@pytest.mark.parametrize("extra", [-1, 0, 1, aac.PACKET, aac.SHARED + 1])
def test_length_and_timing_hold_whatever_the_last_slice_has(tmp_path, extra):
    frames = 2 * SLICE - (2112 - aac.PRIMING) + extra
    write(tmp_path / "a", 5 * [files.click(frames, frames - 1)])
    assert open_stem_file(tmp_path / "a").frames == frames
    assert raw_tracks(tmp_path / "a")[:, 0].argmax(axis=1).tolist() == 5 * [2112 + frames - 1]


def test_the_tracks_take_turns_in_the_file(tmp_path):
    write(tmp_path / "a", [track[:, : 2 * SLICE] for track in TRACKS])
    with (tmp_path / "a").open("rb") as file:
        tracks = mp4.plain_audio_chunks(file)
    in_turn = [start for chunks in zip(*tracks, strict=True) for start, _ in chunks]
    assert len(in_turn) == 4 * 5 and in_turn == sorted(in_turn)


def test_the_rate_holds_across_joins(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, FRAMES)).astype(np.float32)
    write(tmp_path / "a", [noise, noise[[0, 0]], noise * 0, *TRACKS[3:]])
    for track in range(5):
        with av.open(tmp_path / "a") as container:
            sizes = [packet.size for packet in container.demux(audio=track)][64:-1]
        rates = np.convolve(sizes, np.ones(43) / 43, "valid") * 8 * 44100 / aac.PACKET
        assert rates == pytest.approx(np.full(len(rates), 320_000), rel=0.05)


def test_the_costliest_sound_fits_its_packets():
    """A packet over the format's limit would be encoded again, from spoilt coefficients."""
    noise = np.random.default_rng(0).normal(0, 0.2, (2, SLICE))
    bursts = np.float32(noise * np.exp(-(np.arange(SLICE) % 3000) / 600))
    bursts[:, :2000] = 0  # which lets the encoder spend its most
    packets = aac.encode_slice(bursts).packets
    assert 1.3 * aac.PACKET_BYTES < max(map(len, packets)) < 0.95 * 2 * 6144 / 8


def test_the_bytes_do_not_depend_on_the_cores(tmp_path, monkeypatch):
    tracks = [track[:, : 3 * SLICE] for track in TRACKS]
    for cores in (1, 7):
        monkeypatch.setattr(writer, "usable_cores", lambda cores=cores: cores)
        write(tmp_path / str(cores), tracks)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "7").read_bytes()


@pytest.mark.parametrize("packet", [0, 25, 26, 27, 28, 29, 31, 38])
def test_the_peak_after_decoding_is_found_on_either_side_of_a_join(tmp_path, packet):
    tracks = np.array([files.music(39 * aac.PACKET, seed=seed) / 2 for seed in range(5)])
    burst = np.random.default_rng(packet).standard_normal((2, 600))
    tracks[packet % 5, :, packet * aac.PACKET :][:, :600] = (4 * burst).clip(-1, 1)
    peak = write(tmp_path / "a", tracks)
    assert peak == pytest.approx(np.abs(raw_tracks(tmp_path / "a")).max())
