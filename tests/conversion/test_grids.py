"""Grids and cues from each program to each other one. The stems are made once, beforehand."""

import shutil
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stemsep.app.libraries import Conversion, Destination, open_library
from stemsep.formats.stem.writer import StemFormat
from stemsep.outputs.job import Result
from tests.support import audio_files as files
from tests.support.dj_libraries import READERS, Song
from tests.support.dj_sources import SOURCES, program_of
from tests.support.stem_files import write_stem_file
from tests.support.user_edits import recorded

# The samples that each program plays before the music. Mixxx is written to in Serato's tags.
SOURCE_LEAD = {
    "mp3": {"traktor": 2257, "rekordbox": 1105, "serato": 2257, "mixxx": 1105},
    "m4a": {"rekordbox": 1024},
    "flac": {},
}
OUTPUT_LEAD = {
    "mp3": {"traktor": 2257, "rekordbox": 1105, "serato": 2257, "mixxx": 2257},
    "stem.mp4": {"traktor": 0, "mixxx": 2112},
    "flac": dict.fromkeys(READERS, 0),
}
START_A_BAR_AT_EACH_MARKER = ("traktor", "virtualdj")


@pytest.fixture(scope="module")
def audio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audio")
    for kind in SOURCE_LEAD:
        files.write(folder / f"a.{kind}", files.music(3000))
    write_stem_file(folder / "a.stem.mp4", [[files.music(3000)]] * 5, StemFormat())
    return folder


def converted(audio, source, target, song, kind="flac", made="flac"):
    """The song as the target program gets it, and the report."""
    folder = Path(tempfile.mkdtemp(dir=audio))
    (out := folder / "out").mkdir()
    song.path = Path(shutil.copy(audio / f"a.{kind}", folder))
    outputs = {
        "stem" if "stem" in made else "bass": recorded(shutil.copy(audio / f"a.{made}", out))
    }
    library = open_library(SOURCES[source](folder, [song]), out)
    maps = [("/Volumes/Mac", Path("/"))] if program_of(source) == "traktor" else []
    destination = Destination(target, out, maps, str(out), analyze=False)
    conversion = Conversion(library, library.everything(), destination)
    report = conversion.write([Result(input=song.path, status="done", outputs=outputs)])
    assert not report.errors
    ((result,),) = READERS[target](out).values()
    return result, report


def downbeats(program, song, end):
    """As that program draws them."""
    found, beat = [], 0
    for index, ((start, bpm), (stop, _)) in enumerate(pairwise([*song.grid, (end, 0)])):
        if program == "rekordbox":
            beat = song.battito[index] - 1
        elif program in START_A_BAR_AT_EACH_MARKER:
            beat = 0
        count, first = round((stop - start) * bpm / 60), -200 if index == 0 else 0
        found += [start + 60 * n / bpm for n in range(first, count) if (beat + n) % 4 == 0]
        beat += count
    return found


@st.composite
def songs(draw):
    tempo = st.sampled_from([120, 127.98]) | st.integers(6000, 20000).map(lambda n: n / 100)
    spans = draw(st.lists(st.tuples(tempo, st.integers(1, 40)), min_size=1, max_size=5))
    song, time, beat = Song(""), draw(st.integers(0, 9000)) / 1000, draw(st.integers(0, 3))
    for bpm, beats in spans:
        song.grid.append((time, bpm))
        song.battito.append(beat % 4 + 1)
        time = time + 60 * beats / bpm
        beat = draw(st.sampled_from([beat + beats, beat + beats, 0]))
    times = st.integers(60, 400_000).map(lambda ms: ms / 1000)
    song.cues = [(pad, at, "", 1) for pad, at in enumerate(draw(st.lists(times, max_size=4)))]
    return song


def assert_among(times, others, start, end):
    for time in times:
        assert not start < time < end or min(abs(time - other) for other in others) <= 0.001


@pytest.mark.parametrize("target", READERS)
@pytest.mark.parametrize("library_kind", SOURCES)
def test_each_cue_and_downbeat_falls_on_the_same_sound(audio, library_kind, target):
    source = program_of(library_kind)
    outputs = [name for name, leads in OUTPUT_LEAD.items() if target in leads]

    @settings(max_examples=12)
    @given(songs(), st.sampled_from(list(SOURCE_LEAD)), st.sampled_from(outputs))
    def check(song, kind, made):
        if source == "rekordbox":  # it stores milliseconds
            song.grid = [(round(time, 3), bpm) for time, bpm in song.grid]
        result, _ = converted(audio, library_kind, target, song, kind, made)
        shift = (OUTPUT_LEAD[made][target] - SOURCE_LEAD[kind].get(source, 0)) / 44100
        assert [cue[:2] for cue in result.cues] == [
            (pad, pytest.approx(at + shift, abs=0.001)) for pad, at, *_ in song.cues
        ]
        end = song.grid[-1][0] + 60
        ours = [time + shift for time in downbeats(source, song, end + 9)]
        theirs = downbeats(target, result, end + 9)
        if target == "rekordbox":  # it draws nothing before its first marker
            theirs = [time for time in theirs if time >= result.grid[0][0]]
        end -= 53 if source == "mixxx" else 0  # its list of beats ends
        assert_among(ours, theirs, 0.1, end)
        assert_among(theirs, ours, result.grid[0][0], end)

    check()


def test_markers_that_change_nothing_are_dropped(audio):
    song = Song("", grid=[(0.1, 128), (8.538, 128), (17.444, 128)], battito=[1, 3, 2])
    result, report = converted(audio, "rekordbox", "traktor", song)
    assert (result.grid, report.warnings) == ([(0.1, 128)], [])


def test_a_change_of_tempo_in_mid_bar_keeps_the_bars_in_traktor(audio):
    song = Song("", grid=[(0, 120), (5, 60)], battito=[1, 3])
    result, report = converted(audio, "rekordbox", "traktor", song)
    assert result.grid == [(0, 120), (4, 80), (7, 60)]
    assert "was made even: a.flac" in report.warnings[0]


def test_rekordbox_gets_its_first_marker_on_the_first_beat(audio):
    result, _ = converted(audio, "traktor", "rekordbox", Song("", grid=[(7.25, 120)]))
    assert (result.grid, result.battito) == ([(0.25, 120)], [3])


def test_a_short_bar_is_filled_for_serato_and_keeps_its_beats(audio):
    result, report = converted(audio, "traktor", "serato", Song("", grid=[(0, 120), (3.5, 120)]))
    assert result.grid == [(0, 120), (3, 240), (3.5, 120)]
    assert "extra beats fill the short ones: a.flac" in report.warnings[0]


@pytest.mark.parametrize("source", ["mixxx", "traktor"])
def test_a_garbage_cue_is_named_and_the_rest_arrive(audio, source):
    song = Song("", cues=[(0, 189408057753.6 / 88200, "", 1), (1, 2, "", 1)])
    result, report = converted(audio, source, "traktor", song)
    assert [cue[:2] for cue in result.cues] == [(1, 2)]
    assert report.warnings[0].startswith("A damaged cue is left out (2147483.")
