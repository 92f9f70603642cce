"""A bad file fails with its cause, or warns of what was lost."""

import contextlib
import re

import numpy as np
import pytest

from stemsep.audio.decode.source import looks_like_audio, open_source
from stemsep.audio.tags import Tags, read_tags
from stemsep.errors import BadInput
from tests.support import audio_files as files
from tests.support.decoding import decode, decode_healthy

RATE = 48000
SONG = files.music(6 * RATE + 7, RATE)


def refusal(path):
    with pytest.raises(BadInput) as caught:
        decode(path)
    assert str(caught.value).startswith(str(path))
    return str(caught.value).removeprefix(str(path))


@pytest.mark.parametrize("kind", [kind for kind in files.KINDS if kind != "ts"])
def test_truncation_is_reported(tmp_path, kind):
    options = {"movflags": "+faststart"} if kind.endswith(("m4a", "mp4")) else None
    path = files.truncate(files.write(tmp_path / f"a.{kind}", SONG, RATE, options=options), 0.613)
    samples, _, (*_, warning) = decode(path)
    assert "is cut short at 0:0" in warning
    if kind in ("aac", "ac3", "ogg", "opus", "wma", "avi"):
        assert "missing" in warning
    else:
        missing = float(re.search(r"the last ([\d.]+) s is missing", warning)[1])
        assert missing == pytest.approx(6 - samples.shape[1] / RATE, abs=0.06)


def test_an_m4a_that_lost_its_index_fails(tmp_path):
    assert "cut short" in refusal(files.truncate(files.write(tmp_path / "a.m4a", SONG), 0.5))


@pytest.mark.parametrize("kind", ["mp3", "flac", "m4a", "alac.m4a", "opus", "ogg", "mkv", "webm"])
def test_damage_is_reported_and_the_rest_stays_in_time(tmp_path, kind):
    path = files.write(tmp_path / f"a.{kind}", SONG, RATE)
    clean = decode_healthy(path)
    samples, _, (warning,) = decode(files.damage(path, 6000))
    assert re.search(r"is damaged, first at 0:0.*: [\d.]+ m?s of audio became silence", warning)
    assert samples.shape[1] == pytest.approx(clean.shape[1], abs=1024)
    if kind in ("mp3", "flac", "m4a", "alac.m4a", "opus"):
        assert files.snr(clean[:, -9000:], samples[:, -9000:]) > 30


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<html>404 Not Found</html>", "is a text file"),
        (b'FILE "real.wav" WAVE\r\n  TRACK 01 AUDIO\r\n', "is a text file"),
        (b"ffconcat version 1.0\nfile real.wav\n", "is a text file"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nreal.wav\n#EXT-X-ENDLIST\n", "is a text"),
        (files.PNG, "is not audio"),
        (b"\0\0\0\x18ftypheic" + bytes(99), "is not audio"),
        (files.JPEG + np.random.default_rng(0).bytes(1 << 20), "is not audio"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(tmp_path, monkeypatch, content, cause):
    monkeypatch.chdir(tmp_path)
    files.write_pcm(tmp_path / "real.wav", SONG)
    path = tmp_path / "a.mp3"
    path.write_bytes(content)
    assert cause in refusal(path)
    assert not looks_like_audio(path)
    assert read_tags(path) == Tags()


@pytest.mark.parametrize("id3", ["0", "4"])
def test_a_free_format_mp3_is_named(tmp_path, id3):
    path = files.write(tmp_path / "a.mp3", SONG, options={"write_xing": "0", "id3v2_version": id3})
    data = path.read_bytes()
    for header in (b"\xff\xfb\xb0", b"\xff\xfb\xb2"):  # 192 kbit/s, with and without padding
        data = data.replace(header, header[:2] + bytes([header[2] & 0x0F]))
    path.write_bytes(data)
    assert "is a free-format MP3" in refusal(path)


def test_each_cause_is_named(tmp_path):
    path = tmp_path / "a"
    assert "does not exist" in refusal(path)
    assert "is not a file" in refusal(tmp_path)
    assert "DRM" in refusal(files.write_drm(path))
    assert "NaN or infinite samples at 0:01.5" in refusal(files.write_nan(path))
    assert "absurdly loud" in refusal(files.write_pcm(path, SONG * 1e30, subtype="FLOAT"))
    assert "holds no audio" in refusal(files.write_silent_wav(path, 0))
    assert "65 channels" in refusal(files.write_silent_wav(path, 99, channels=65))
    assert "999 Hz" in refusal(files.write_silent_wav(path, 99, rate=999))
    assert "24 hours" in refusal(files.write_silent_wav(path, 25 * 3600_000, 1000, 1))


@pytest.mark.parametrize("stated", [True, False])
def test_a_small_flac_that_is_too_long_is_refused_undecoded(tmp_path, monkeypatch, stated):
    monkeypatch.setattr("stemsep.audio.decode.source.MAX_HOURS", 0.1)
    path = files.write_pcm(tmp_path / "a", np.zeros((1, 400 * 8000)), 8000, format="FLAC")
    if not stated:  # as when it was written to a pipe
        files.overwrite(path, 22, bytes(4))
    with pytest.raises(BadInput, match="is longer than the limit"):
        open_source(path)


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac", "mp3", "m4a", "ogg", "opus", "wv", "mkv"])
def test_a_length_is_measured_without_decoding(tmp_path, kind):
    path = files.write(tmp_path / f"a.{kind}", SONG, RATE)
    with open_source(path) as source:
        assert source.measure() == pytest.approx(SONG.shape[1], abs=2048)
        assert sum(block.shape[1] for block in source.blocks()) >= SONG.shape[1]
    with contextlib.suppress(BadInput), open_source(files.truncate(path, 0.5)) as source:
        assert source.measure() < 0.7 * SONG.shape[1]


@pytest.mark.parametrize("kind", files.KINDS)
def test_random_damage_never_ends_in_a_traceback(tmp_path, kind):
    path = files.write(tmp_path / f"a.{kind}", SONG[:, :9000], RATE, metadata={"title": "T"})
    clean, rng = path.read_bytes(), np.random.default_rng(1)
    for _ in range(25):
        data = np.frombuffer(clean, np.uint8).copy()
        data[rng.integers(-600, 600, 6)] = rng.integers(0, 256, 6)
        path.write_bytes(data[: rng.choice([len(data), rng.integers(len(data))])])
        read_tags(path)
        with contextlib.suppress(BadInput):
            assert np.isfinite(decode(path)[0]).all()
