"""The BPM and key columns: the DJ's own values first, and else those found in the stems."""

from dataclasses import fields

import pytest
import soundfile

from stemsep.analysis.result import Analysis
from stemsep.app.tracks import TrackFacts
from stemsep.app.window_files import queue_path
from stemsep.audio.tags import Tags, read_tags, write_tags
from stemsep.dj.marks import Cue, Grid, Marks
from stemsep.formats.stem.writer import StemFormat
from stemsep_gui.queue.row import DeckState, Row, State
from stemsep_gui.queue.saved import read_queue, write_queue
from tests.support import music
from tests.support.stem_files import write_stem_file


@pytest.fixture(scope="module")
def stems():
    return music.song(music.steady(124, 12, 0.3), rate=44100) / 2


def test_a_separation_fills_what_the_tags_lack(start, stems, tmp_path, pass_through):
    user, sources = start(), [tmp_path / "plain.wav", tmp_path / "tagged.wav"]
    for source in sources:
        soundfile.write(source, stems.sum(axis=0).T, 44100)
    write_tags(sources[1], Tags(bpm=62, key="5B"))
    user.workspace.preferences.set_kind("pair")
    user.drop(*sources)
    user.settle()
    plain, tagged = user.tracks
    assert (
        "124 BPM (est.), Am (est.), Ready" in user.rows[0] and "62 BPM, 5B, Ready" in user.rows[1]
    )
    assert plain.beat_grid.bpm == pytest.approx(124, abs=0.05)
    assert tagged.beat_grid.bpm == pytest.approx(62, abs=0.05)
    assert read_tags(plain.files["vocals"]).key == "Am"


def test_a_stem_file_is_analysed_without_being_separated(start, stems, tmp_path, pass_through):
    path = tmp_path / "bought.stem.mp4"
    tracks = [[each] for each in (stems.sum(axis=0), *stems)]
    write_stem_file(path, tracks, StemFormat(codec="alac"))
    user = start()
    user.drop(path)
    user.until(lambda: user.tracks[0].found or user.tracks[0].analysis_problem)
    assert "124 BPM (est.), Am (est.), Ready" in user.rows[0] and not pass_through


def test_a_correction_comes_before_the_djs_grid_and_that_before_tags_and_analysis(tmp_path):
    track = Row(tmp_path, found=Analysis(beat="steady", bpm=100, first_downbeat=0, key="C"))
    assert (track.bpm, track.beat_grid.bpm, track.key) == (100, 100, "C")
    track.about = TrackFacts(bpm=101, key="8A")
    assert (track.bpm, track.key) == (101, "8A")
    track.marks = Marks(Grid.steady(102, 0))
    assert (track.bpm, track.beat_grid.bpm) == (102, 102)
    track.corrected_grid = Grid.steady(103, 0)
    assert (track.bpm, track.beat_grid.bpm) == (103, 103)


def test_all_that_a_row_knows_comes_back(tmp_path):
    track = Row(
        tmp_path / "caf\udce9.mp3",  # a name that is not UTF-8
        about=TrackFacts("A", "B", 61, 124, "8A", "House"),
        state=State.DONE,
        settings={"preset": "fast", "separation": {}, "output": {"stems": ["bass"]}},
        marks=Marks(Grid.steady(124, 0.1), (Cue(1, 2, slot=3, name="Drop"),)),
        found=Analysis(beat="drifting", bpm=90, key="C"),
        corrected_grid=Grid.steady(62, 0.2),
        corrected_key="8B",
        deck=DeckState((1, 2), True, ("bass",), ("drums",), {"vocals": 0.5}),
        stem_file_quality="Fast",
        files_gain=0.5,
        files_quality="Best",
    )
    write_queue([track], [])
    back = read_queue().tracks[0]
    for field in fields(Row):
        assert getattr(back, field.name) == getattr(track, field.name), field.name
    assert queue_path().read_text().startswith('{"version": 1')


@pytest.mark.parametrize(
    "damage",
    [
        '"deck": {"loop": [0, NaN]}',
        '"deck": {"gains": {"bass": "loud"}}',
        '"settings": {"preset": "fast", "separation": {}, "output": {"format": "tape"}}',
        '"found": {"beat": "steady", "bpm": 0, "first_downbeat": 0}',
        '"corrected_grid": [7]',
    ],
)
def test_a_row_with_a_damaged_value_is_set_aside(tmp_path, damage):
    write_queue([Row(tmp_path / "a"), Row(tmp_path / "b")], [])
    queue_path().write_text(queue_path().read_text().removesuffix("}\n") + f", {damage}}}")
    saved = read_queue()
    assert ([track.title for track in saved.tracks], saved.damaged) == (["a"], 1)
