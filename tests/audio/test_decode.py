"""Healthy files, however odd, give the right samples and no warning."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mutagen import apev2, id3, mp4

from stemsep.audio.decode.source import looks_like_audio
from stemsep.audio.tags import read_tags
from tests.support import audio_files as files
from tests.support.audio_files import music, snr
from tests.support.decoding import decode, decode_healthy

SONG = music(100_003)
JUNK = np.random.default_rng(0).bytes(300_000)


@pytest.mark.parametrize("kind", files.KINDS)
def test_every_container_is_recognised_by_content(tmp_path, kind):
    song = music(100_003, 48000)
    path = files.write(tmp_path / "song.JPG", song, 48000, kind)
    samples, info, warnings = decode(path)
    assert looks_like_audio(path)
    assert (info.sample_rate, info.channels, info.depth, warnings) == (48000, 2, "int16", [])
    if kind in files.GAPLESS:
        assert snr(song, samples) > (200 if kind in files.LOSSLESS else 20)
    else:
        assert abs(samples.shape[1] - song.shape[1]) < 4096
        assert samples.std() == pytest.approx(song.std(), rel=0.1)


@pytest.mark.parametrize(
    ("format", "subtype", "rate", "depth"),
    [
        ("WAV", "PCM_U8", 8000, "int16"),
        ("WAV", "PCM_24", 192000, "int24"),
        ("WAVEX", "PCM_32", 96000, "int24"),
        ("WAV", "DOUBLE", 22050, "float32"),
        ("RF64", "FLOAT", 44100, "float32"),
        ("W64", "PCM_16", 44100, "int16"),
        ("CAF", "PCM_24", 44100, "int24"),
        ("AIFF", "PCM_S8", 11025, "int16"),
        ("AIFF", "FLOAT", 88200, "float32"),
        ("FLAC", "PCM_24", 176400, "int24"),
    ],
)
def test_rates_and_depths(tmp_path, format, subtype, rate, depth):
    song = np.rint(SONG[:, :5001] * 128) / 128 * (9 if depth == "float32" else 1)
    samples, info, warnings = decode(files.write_pcm(tmp_path / "a", song, rate, subtype, format))
    assert (info.sample_rate, info.depth, info.frames, warnings) == (rate, depth, 5001, [])
    assert np.array_equal(samples, song)


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac", "m4a", "opus", "ogg"])
@pytest.mark.parametrize("frames", [3, 1024, 1152, 4609])
def test_short_mono_clips_keep_their_length(tmp_path, kind, frames):
    options = {"movie_timescale": "48000"} if kind == "m4a" else None  # the default rounds to 0 ms
    path = files.write(tmp_path / f"a.{kind}", SONG[:1, :frames], 48000, options=options)
    samples = decode_healthy(path)
    assert samples.shape == (2, frames)
    assert np.array_equal(*samples)


@pytest.mark.parametrize("rate", [8000, 22050, 44100])
def test_mp3_delay_at_each_mpeg_version(tmp_path, rate):
    song = music(20_001, rate)
    assert snr(song, decode_healthy(files.write(tmp_path / "a.mp3", song, rate))) > 20


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "m4a", "opus"])
def test_digital_silence(tmp_path, kind):
    silence = np.zeros((2, 48000), np.float32)
    samples = decode_healthy(files.write(tmp_path / f"a.{kind}", silence, 48000))
    assert samples.shape == silence.shape
    assert np.abs(samples).max() < 1e-9


def test_a_radio_recording_starts_in_mid_frame(tmp_path):
    path = files.write(tmp_path / "a.aac", SONG)
    clean = decode_healthy(path)
    path.write_bytes(JUNK[:777] + path.read_bytes())
    assert np.array_equal(decode_healthy(path), clean)


@pytest.mark.parametrize(("kind", "chunk"), [("wav", b"data"), ("aiff", b"SSND")])
def test_a_header_that_was_never_filled_in(tmp_path, kind, chunk):
    path = files.write(tmp_path / f"a.{kind}", SONG)
    for position in (4, path.read_bytes().index(chunk) + 4):
        files.overwrite(path, position, bytes(4))
    assert np.array_equal(decode_healthy(path), SONG)


def test_an_mp3_that_was_split_between_frames(tmp_path):
    path = files.write(
        tmp_path / "a.mp3", SONG, 48000, options={"write_xing": "0", "id3v2_version": "0"}
    )
    clean = decode_healthy(path)
    path.write_bytes(path.read_bytes()[10 * 576 :])  # ten frames at 192 kbit/s
    assert np.array_equal(decode_healthy(path)[:, 4 * 1152 :], clean[:, 14 * 1152 :])


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac", "mp3", "m4a", "mkv", "avi"])
def test_tags_that_are_not_utf8(tmp_path, kind):
    path = files.write(tmp_path / f"a.{kind}", SONG, metadata={"title": "Caf? del Mar"})
    clean = decode_healthy(path)
    files.overwrite(path, path.read_bytes().index(b"Caf? del"), "Café".encode("latin-1"))
    assert np.array_equal(decode_healthy(path), clean)
    if kind in ("wav", "aiff", "mkv", "avi"):  # the others state their encoding, wrongly here
        assert read_tags(path).title == "Café del Mar"


def test_itunes_gapless_tags(tmp_path):
    m4a = files.write(tmp_path / "a.m4a", SONG, options={"use_editlist": "0"})
    tags = mp4.MP4(m4a)
    tags["----:com.apple.iTunes:iTunSMPB"] = b" 00000000 00000400 0000015D %016X 0" % 100_003
    tags.save()
    assert snr(SONG, decode_healthy(m4a)) > 20

    mp3 = files.write(tmp_path / "a.mp3", SONG, options={"write_xing": "0"})
    padding = decode_healthy(mp3).shape[1] - 576 - 100_003
    tags = id3.ID3(mp3)
    text = f" 00000000 00000240 {padding:08X} {100_003:016X}"
    tags.add(id3.COMM(encoding=0, lang="eng", desc="iTunSMPB", text=text))
    tags.save()
    assert snr(SONG, decode_healthy(mp3)) > 20


@pytest.mark.parametrize("encoding", range(4))
@pytest.mark.parametrize("kind", [id3.COMM, id3.TXXX])
def test_an_itunes_gapless_tag_in_any_encoding_and_place(tmp_path, encoding, kind):
    song = SONG[:, :44100]
    path = files.write(tmp_path / "a.mp3", song, options={"write_xing": "0"})
    tags = id3.ID3(path)
    text = " 00000000 00000240 0000057c 000000000000AC44"
    tags.add(id3.TIT2(text="It is written first. " * 4000))
    tags.add(kind(encoding=encoding, lang="eng", desc="iTunSMPB", text=text))
    tags.save()
    assert snr(song, decode_healthy(path)) > 20


@pytest.mark.parametrize("frames", [0, 1, 2, 3, 40])
@pytest.mark.parametrize("replaced", [0, 2])
def test_junk_soon_after_a_lame_header_moves_nothing(tmp_path, frames, replaced):
    path = files.write(tmp_path / "a.mp3", SONG, 48000, options={"id3v2_version": "0"})
    clean, data = decode_healthy(path), path.read_bytes()
    at = 576 * (1 + frames)  # each frame has 576 bytes at 192 kbit/s
    path.write_bytes(data[:at] + b"junk" * 288 + data[at + 576 * replaced :])
    samples, _, (warning,) = decode(path)
    assert "is damaged" in warning
    assert snr(clean[:, -20000:], samples[:, clean.shape[1] - 20000 :]) > 60


def ffmpeg(*options):
    return "ffmpeg", "-i", "in.wav", "-strict", "-2", *options


@pytest.mark.parametrize(
    "command",
    [("mpcenc", "in.wav"), *(ffmpeg("-f", each) for each in ("truehd", "mlp", "rm", "voc", "mxf"))],
    ids=lambda command: command[-1],
)
def test_rarer_formats(tmp_path, command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    files.write_pcm(tmp_path / "in.wav", SONG[:, :48000], 48000)
    picture = ("-f", "lavfi", "-i", "color=d=1") if "mxf" in command else ()
    command = command[0], *picture, *command[1:], "a.mpc"
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    samples = decode_healthy(tmp_path / "a.mpc")
    assert looks_like_audio(tmp_path / "a.mpc")
    assert samples.shape[1] == pytest.approx(48000, abs=2400)
    assert samples.std() == pytest.approx(SONG[:, :48000].std(), rel=0.1)


@pytest.mark.parametrize("kind", ["wav", "flac", "m4a", "ac3", "opus"])
def test_surround_keeps_the_centre(tmp_path, kind):
    song = np.zeros((6, 48000), np.float32)
    song[2, :20000] = song[4, 28000:] = SONG[0, :20000]
    samples = decode_healthy(files.write(tmp_path / f"a.{kind}", song, 48000))
    level = float(SONG[0, :20000].std()) * 0.5**0.5 / (1 + 2**0.5)
    assert samples[:, :20000].std(axis=1) == pytest.approx([level, level], rel=0.1)
    assert samples[:, 28000:48000].std(axis=1) == pytest.approx([level, 0], abs=level / 10)


@pytest.mark.parametrize("xing", ["0", "1"])
@pytest.mark.parametrize("junk", [bytes(5000), JUNK, b"\xff\xf1junk"], ids=["0", "random", "adts"])
def test_junk_and_tags_around_an_mp3_change_nothing(tmp_path, junk, xing):
    path = files.write(tmp_path / "a.mp3", SONG, options={"write_xing": xing, "id3v2_version": "0"})
    clean, data = decode_healthy(path), path.read_bytes()
    path.write_bytes(junk + data)
    ape = apev2.APEv2()
    ape["Cover Art (Front)"] = b"a.jpg\0" + JUNK
    ape.save(path)
    tags = id3.ID3()
    tags.add(id3.APIC(data=JUNK * 60 + data))
    tags.save(path, v1=2)
    assert np.array_equal(decode_healthy(path), clean)


@pytest.mark.parametrize("kind", ["flac", "wav", "aac"])
def test_id3_tags_where_none_belong(tmp_path, kind):
    path = files.write(tmp_path / f"a.{kind}", SONG)
    clean = decode_healthy(path)
    tags = id3.ID3()
    tags.add(id3.TIT2(text="Title"))
    tags.save(path, v1=2)
    assert np.array_equal(decode_healthy(path), clean)


@pytest.mark.parametrize(
    ("kind", "marker", "offset", "format", "value"),
    [
        *[("wav", b"data", 4, "<I", size) for size in (0, 4000, 10**7, 2**31 - 1, 2**32 - 1)],
        *[("wav", b"RIFF", 4, "<I", size) for size in (0, 2**32 - 1)],
        *[("aiff", b"SSND", 4, ">I", size) for size in (0, 4008)],
        *[("mp3", b"Info", 8, ">I", count) for count in (0, 10, 10**9)],
        *[("flac", b"fLaC", 22, ">I", count) for count in (0, 5000, 10**9)],
    ],
)
def test_a_wrong_length_changes_nothing(tmp_path, kind, marker, offset, format, value):
    path = files.write(tmp_path / f"a.{kind}", SONG)
    clean = decode_healthy(path)
    files.overwrite(path, path.read_bytes().index(marker) + offset, struct.pack(format, value))
    assert np.array_equal(decode_healthy(path), clean)


@pytest.mark.parametrize("kind", ["mp3", "aac"])
def test_rate_and_layout_may_change_midway(tmp_path, kind):
    tone = np.sin(2 * np.pi * 1000 * np.arange(64000) / 32000, dtype=np.float32)[None] / 2
    first = files.write(tmp_path / f"a.{kind}", SONG).read_bytes()
    path = files.write(tmp_path / f"b.{kind}", tone, 32000)
    path.write_bytes(first + path.read_bytes())
    samples = decode_healthy(path)
    assert samples.shape[1] == pytest.approx(100_003 + 88200, abs=8000)
    assert np.abs(np.fft.rfft(samples[1, -50000:-5900])).argmax() == 1000


@pytest.mark.parametrize("kind", ["ogg", "opus"])
def test_chained_ogg_streams(tmp_path, kind):
    first = files.write(tmp_path / f"a.{kind}", SONG, 48000).read_bytes()
    path = files.write(tmp_path / f"b.{kind}", SONG, 48000)
    path.write_bytes(first + path.read_bytes())
    assert decode_healthy(path).shape[1] == pytest.approx(200_006, abs=2048)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such names")
@pytest.mark.parametrize(
    "name", ["concat:a|b.wav", "pipe:0", "data:x.wav", "%03d.png", "-é 日.wav"]
)
def test_names_are_only_names(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    files.write_pcm(tmp_path / name, SONG)
    assert np.array_equal(decode_healthy(Path(name)), SONG)
