"""Our Stem files, as seen by code that shares nothing with the writer."""

import json
import shutil
import struct
import subprocess
from contextlib import suppress
from pathlib import Path
from threading import Event

import av
import numpy as np
import pytest
from mutagen.mp4 import MP4

from stemsep.audio.containers import mp4
from stemsep.audio.encode import aac
from stemsep.audio.fingerprint import audio_digest
from stemsep.audio.tags import Cover, Tags, read_tags, write_tags
from stemsep.audio.unreadable import Unreadable
from stemsep.cache.stems import StoreEntry
from stemsep.errors import Cancelled, StemsepError, UsageError
from stemsep.formats.stem import boxes, is_stem_file, writer
from stemsep.formats.stem.inspection import inspect_stem_file
from stemsep.formats.stem.metadata import DEFAULT_LABELS, StemLabel, chosen_labels
from stemsep.formats.stem.reader import open_stem_file
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.formats.stem.writer import StemFormat
from stemsep.progress import Monitor
from tests.support import audio_files as files
from tests.support.decoding import decode_healthy
from tests.support.stem_files import write_stem_file

FRAMES = 70_001
STEMS = [files.music(FRAMES, seed=seed) / 4 for seed in range(4)]
TRACKS = [sum(STEMS), *STEMS]
LABELS = (*DEFAULT_LABELS[:3], StemLabel('Chœur "&" 声', "#123ABC"))
TAGS = Tags(title="Glass Tide", bpm=124, key="Am", cover=Cover(files.PNG, "image/png"))
needs_ffprobe = pytest.mark.skipif(not shutil.which("ffprobe"), reason="ffprobe is not installed")


def write(path, tracks=TRACKS, **format):
    write_stem_file(path, [[track] for track in tracks], StemFormat(**format))
    return path


@pytest.fixture(scope="module", params=["aac", "alac"])
def ours(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stem") / f"{request.param}.stem.mp4"
    return write(path, codec=request.param, labels=LABELS, tags=TAGS)


def walk(data, prefix=""):
    """Every box as (path, payload)."""
    while data:
        size, kind = struct.unpack(">I4s", data[:8])
        name, payload, data = prefix + kind.decode(), data[8:size], data[size:]
        yield name, payload
        if kind in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"udta", b"meta"):
            yield from walk(payload[4:] if kind == b"meta" else payload, f"{name}/")


def payloads(path, name):
    return [payload for found, payload in walk(path.read_bytes()) if found == name]


def raw_track(path, index):
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=index)])


def track(path, index, start=0):
    return np.hstack(list(open_stem_file(path).blocks(index, start)))


def test_mixxx_checklist(ours):
    assert payloads(ours, "ftyp") == [b"M4A \0\0\0\1isomM4A mp42"]
    assert len(payloads(ours, "moov/udta")) == 1
    (document,) = map(json.loads, payloads(ours, "moov/udta/stem"))
    assert document["version"] == 1
    assert document["stems"] == [{"name": label.name, "color": label.color} for label in LABELS]
    with av.open(str(ours)) as container:
        streams = container.streams.audio
        assert [stream.index for stream in streams] == [0, 1, 2, 3, 4]
        assert {(s.duration, s.start_time) for s in streams} == {(2112 + FRAMES, 0)}
        codecs = [stream.codec_context for stream in streams]
        kinds = {(codec.name, codec.channels, codec.sample_rate) for codec in codecs}
    assert kinds == {(ours.name.split(".")[0], 2, 44100)}
    headers = [(box[3], box[34:36]) for box in payloads(ours, "moov/trak/tkhd")]
    assert headers == [(1, b"\0\0")] + 4 * [(0, b"\0\0")]
    assert not payloads(ours, "moov/trak/edts")
    assert MP4(ours)["TAUT"] == ["STEM"]


def test_aac_keeps_its_rate_through_silence_and_the_filling_is_not_heard(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 200_000)).astype(np.float32)
    with_gaps = noise * (np.arange(200_000) // 50_000 % 2).astype(np.float32)
    tracks = [noise, noise * 0, with_gaps[:, ::-1], files.music(200_000), files.click(200_000, 9)]
    path = write(tmp_path / "a.stem.mp4", tracks)
    rates = [track.bitrate for track in inspect_stem_file(path).tracks]
    with av.open(path) as container:
        sizes = [packet.size for packet in container.demux(audio=0)]
    # On noise the encoder overshoots for two seconds, by as much as its version likes.
    assert np.mean(sizes[90:-2]) * 8 * 44100 / 1024 == pytest.approx(320_000, rel=0.02)
    assert rates[1:] == pytest.approx([320_000] * 4, rel=0.02)
    monkeypatch.setattr(aac.Joiner, "_filled", lambda _, packet: packet)
    unfilled = write(tmp_path / "b.stem.mp4", tracks)
    assert unfilled.stat().st_size < 0.6 * path.stat().st_size
    assert all(np.array_equal(raw_track(path, n), raw_track(unfilled, n)) for n in range(5))


def test_layout_is_the_reference_file_s(ours, reference):
    def keys(value):
        return {key: keys(item) for key, item in value.items()} if isinstance(value, dict) else None

    def layout(path):
        flags = [(box[:4], box[32:36]) for box in payloads(path, "moov/trak/tkhd")]
        document = json.loads(payloads(path, "moov/udta/stem")[0])
        names = [name for name, _ in walk(path.read_bytes())]
        return names, payloads(path, "ftyp"), flags, keys(document), keys(document["stems"][0])

    assert layout(ours) == layout(reference)


def test_the_reference_file_is_read(reference):
    found = inspect_stem_file(reference)
    assert found.problems == ()
    assert [label.name for label in found.labels] == ["Drums", "Bass", "Other", "Vox"]
    assert np.array_equal(track(reference, 4), raw_track(reference, 4)[:, 2112:])
    assert np.array_equal(decode_healthy(reference), track(reference, 0))


@needs_ffprobe
def test_ffprobe_sees_five_equal_tracks(ours):
    command = ["ffprobe", "-v", "error", "-select_streams", "a", "-show_streams", "-of", "json"]
    result = subprocess.run([*command, ours], capture_output=True, check=True)
    streams = json.loads(result.stdout)["streams"]
    assert [(s["channels"], s["duration_ts"]) for s in streams] == 5 * [(2, 2112 + FRAMES)]
    assert result.stderr == b""


@needs_ffprobe
@pytest.mark.filterwarnings("ignore")
def test_stempeg_reads_tracks_and_names(ours):
    stempeg = pytest.importorskip("stempeg")
    tracks, rate = stempeg.read_stems(str(ours))
    assert (len(tracks), rate) == (5, 44100)
    for expected, found in zip(TRACKS, tracks, strict=True):
        assert files.snr(expected, found[2112 : 2112 + FRAMES].T) > 30
    assert stempeg.Info(str(ours)).title_streams[1:] == [label.name for label in LABELS]


@pytest.mark.parametrize("codec", ["aac", "alac"])
@pytest.mark.parametrize(("frames", "at"), [(1, 0), (9000, 0), (9000, 8999)])
def test_the_first_sample_sits_at_2112(tmp_path, codec, frames, at):
    path = write(tmp_path / "a", 5 * [files.click(frames, at)], codec=codec)
    assert [raw_track(path, index)[0].argmax() for index in range(5)] == 5 * [2112 + at]
    assert open_stem_file(path).frames == frames


def test_reading_and_seeking_are_exact(ours):
    stem_file = open_stem_file(ours)
    assert (stem_file.frames, stem_file.labels, stem_file.tags) == (FRAMES, LABELS, TAGS)
    for index, expected in enumerate(TRACKS):
        assert files.snr(expected, track(ours, index)) > 35
    for start in (1, 4097, 6080, 33_333, FRAMES - 1):
        assert np.array_equal(track(ours, 3, start), track(ours, 3)[:, start:])
    assert list(stem_file.blocks(0, FRAMES)) == []
    assert np.array_equal(decode_healthy(ours), track(ours, 0))


def test_the_stems_add_up_to_the_master(ours):
    total = sum(track(ours, index) for index in range(1, 5))
    assert files.snr(track(ours, 0), total) > (30 if ours.name.startswith("aac") else 76)


def test_bytes_depend_only_on_the_samples(ours, tmp_path):
    format = StemFormat(codec=ours.name.split(".")[0], labels=LABELS, tags=TAGS)
    write_stem_file(tmp_path / "a", [np.array_split(t, 9, axis=1) for t in TRACKS], format)
    assert (tmp_path / "a").read_bytes() == ours.read_bytes()


def test_retagging_keeps_the_stems(ours, tmp_path):
    path = Path(shutil.copy(ours, tmp_path))
    write_tags(path, Tags(comment="long " * 1000 + "end"))
    assert read_tags(path).comment.endswith("end")
    assert inspect_stem_file(path).problems == ()
    assert np.array_equal(track(path, 4), track(ours, 4))


def test_the_quick_digest_is_the_one_that_the_demuxer_gives(ours, reference, monkeypatch):
    for path in (ours, reference):
        with path.open("rb") as file:
            assert len(mp4.plain_audio_chunks(file)) == 5
    quick = audio_digest(ours), audio_digest(reference)
    monkeypatch.setattr(mp4, "plain_audio_chunks", lambda file: None)
    assert (audio_digest(ours), audio_digest(reference)) == quick


def test_a_huge_file_gets_64_bit_offsets(tmp_path, monkeypatch):
    monkeypatch.setattr(boxes, "MAX_SHORT_OFFSET", 1000)
    path = write(tmp_path / "a", codec="alac", alac_bits=24)
    assert len(payloads(path, "moov/trak/mdia/minf/stbl/co64")) == 5
    assert np.array_equal(track(path, 4), TRACKS[4])


@pytest.mark.parametrize("codec", ["aac", "alac"])
def test_writing_can_be_cancelled(tmp_path, codec):
    tracks, cancel = StoredTracks.of_streams(StoreEntry(tmp_path), [[t] for t in TRACKS]), Event()
    monitor = Monitor(lambda _: cancel.set(), cancel)
    with pytest.raises(Cancelled):
        writer.write_stem_file(tmp_path / "a", tracks, StemFormat(codec=codec), monitor)


def test_a_colour_must_be_in_hex():
    with pytest.raises(UsageError, match="colour"):
        chosen_labels((), 4 * ("red",))


def test_inspection_names_the_problems(ours, tmp_path):
    def problems(data, name="a.stem.mp4"):
        (tmp_path / name).write_bytes(data)
        return " ".join(inspect_stem_file(tmp_path / name).problems)

    data, plain = ours.read_bytes(), files.write(tmp_path / "a.m4a", STEMS[0])
    assert is_stem_file(ours)
    assert not is_stem_file(plain)
    assert problems(data) == ""
    assert "no stem box" in problems(plain.read_bytes())
    assert "has 1." in problems(plain.read_bytes())
    assert "JSON" in problems(data.replace(b'"version"', b"'version'"))
    assert "version" in problems(data.replace(b'"version":1', b'"version":0'))
    assert problems(data, "a.stem.m4a") == problems(data, "b.STEM.M4A") == ""
    assert ".stem.mp4" in problems(data, "a.stem")
    assert "cut short" in problems(data[:-9000])
    with pytest.raises(StemsepError, match="cut short"):
        track(tmp_path / "a.stem.mp4", 4)


def test_random_damage_gives_a_clear_error(tmp_path):
    path = write(tmp_path / "a.stem.mp4", [samples[:, :6000] for samples in TRACKS])
    clean, rng, errors = path.read_bytes(), np.random.default_rng(0), []
    for _ in range(300):
        data = np.frombuffer(clean, np.uint8).copy()
        data[rng.integers(0, 2800, 4)] = rng.choice([0, 1, 127, 255], 4)
        path.write_bytes(data[: rng.choice([len(data), rng.integers(len(data))], p=[0.9, 0.1])])
        is_stem_file(path)
        with suppress(Unreadable):
            audio_digest(path)
        try:
            next(open_stem_file(path).blocks(4, 5000), None)
        except StemsepError as error:
            errors.append(str(error))
    assert len(errors) > 50
    assert all(error.startswith(str(path)) for error in errors)
