"""Any damage to a good file gives samples or a clear error, from every reader that it meets."""

import re
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st
from mutagen import apev2, id3

from stemsep.audio.decode.source import looks_like_audio, open_source
from stemsep.audio.fingerprint import audio_digest
from stemsep.audio.tags import Cover, Tags, read_tags, write_tags
from stemsep.errors import BadInput
from stemsep.formats.stem import is_stem_file
from stemsep.formats.stem.reader import open_stem_file
from stemsep.formats.stem.writer import StemFormat
from tests.support import audio_files as files
from tests.support.command import stemsep
from tests.support.mutations import examples, mutated
from tests.support.stem_files import write_stem_file

SONG = files.music(9000)
TAGS = Tags("Title", "Artist", bpm=124, year="1995", track=3, cover=Cover(files.PNG, "image/png"))
FRAMES = rb"\xff\xfb|ID3|Info|Lav|TAG|COMM|APIC|T[A-Z]{2}[A-Z0-9]"
CHUNKS = rb"RIFF|RF64|FORM|ds64|fmt |data|COMM|SSND|LIST|INAM|id3 |ID3"
BOXES = rb"ftyp|m(oov|dat|vhd|dhd|dia|inf|eta|p4a)|t(rak|khd)|st..|e(lst|sds)|udta|ilst|data|alac"


def tagged(path, **options):
    write_tags(files.write(path, SONG, **options), TAGS)


def itunes_mp3(path):
    tags = id3.ID3(files.write(path, SONG, options={"write_xing": "0"}))
    tags.add(id3.COMM(encoding=1, desc="iTunSMPB", text=" 00000000 00000240 00000318 0"))
    ape = apev2.APEv2()
    ape["Title"] = "Title"
    ape.save(path)
    tags.save(v1=2)


def rf64(path):
    write_tags(files.write_pcm(path, SONG, subtype="FLOAT", format="RF64"), TAGS)


KINDS = {
    "lame.mp3": (tagged, FRAMES),
    "itunes.mp3": (itunes_mp3, FRAMES),
    "a.wav": (tagged, CHUNKS),
    "rf64.wav": (rf64, CHUNKS),
    "a.aiff": (tagged, CHUNKS),
    "a.m4a": (tagged, BOXES),
    "a.alac.m4a": (lambda path: tagged(path, options={"movflags": "+faststart"}), BOXES),
    "a.stem.mp4": (lambda path: write_stem_file(path, [[SONG]] * 5, StemFormat(tags=TAGS)), BOXES),
}


@pytest.fixture(scope="module", params=KINDS)
def good(request, tmp_path_factory):
    """A path to write to, and a strategy for what to write."""
    path, (write, landmarks) = tmp_path_factory.mktemp("good") / request.param, KINDS[request.param]
    write(path)
    return path, mutated(path.read_bytes(), landmarks)


@contextmanager
def or_a_clear_error(path):
    try:
        yield
        event("samples")
    except BadInput as error:
        event("a clear error")
        assert re.fullmatch(rf"{re.escape(str(path))} [a-z].*\.", str(error))


@examples
@given(st.data())
def test_every_reader_gives_a_result_or_a_clear_error(good, data):
    path, mutations = good
    path.write_bytes(data.draw(mutations))
    looks_like_audio(path)
    audio_digest(path)
    tags = read_tags(path)
    for name in ("out.wav", "out.m4a"):
        out = path.with_name(name)
        write_tags(out if out.exists() else files.write(out, SONG[:, :99]), tags)
    with or_a_clear_error(path), open_source(path) as source:
        assert source.measure() >= 0
        assert {(len(b), np.isfinite(b).all()) for b in source.blocks()} == {(2, True)}
    if is_stem_file(path):
        with or_a_clear_error(path):
            stems = open_stem_file(path)
            assert sum(block.shape[1] for block in stems.blocks(4)) == stems.frames


def test_the_command_gives_stems_or_a_clear_error(good, pass_through):
    path, mutations = good

    @settings(examples, max_examples=examples.max_examples // 12)
    @given(mutations)
    def separate(data):
        path.write_bytes(data)
        run = stemsep(path, "-o", path.with_name("out"), "--force", "--json", "--stems", "bass")
        (result,) = run.results
        assert result["outputs"] or result["error"].startswith(str(path))
        assert "unexpected" not in run.err

    separate()
