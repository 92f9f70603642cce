"""Correcting and matching keys in the list, and the vocals and the metronome on the deck."""

from pathlib import Path

import numpy as np
import pytest
import soundfile

from stemsep.analysis.result import Analysis
from stemsep.app.keys import key_number
from stemsep.app.tracks import TrackFacts
from stemsep.audio.tags import read_tags
from stemsep.formats.stem.writer import StemFormat
from stemsep.settings.file import load_settings
from stemsep_gui.queue.row import Row, State
from tests.support import music
from tests.support.stem_files import write_stem_file


def test_a_corrected_key_reaches_the_files_and_lasts_and_can_be_undone(start, pass_through):
    mix = music.song(music.steady(124, 9, 0.3)).sum(axis=0) / 2
    soundfile.write("song.wav", mix.T, music.RATE)
    user = start()
    user.workspace.preferences.set_kind("pair")
    user.drop(Path("song.wav").absolute())
    user.settle()
    user.choose(0)
    vocals = user.tracks[0].files["vocals"]
    assert "124 BPM (est.), Am (est.)" in user.rows[0]
    for name in ("C", "G"):
        user.window.keys.keys[key_number(name)].trigger()
        user.settle()
        assert (f", {name}, " in user.rows[0], read_tags(vocals).key) == (True, name)
    user.press("Ctrl+Z")
    user.settle()
    assert (read_tags(vocals).key, read_tags(Path("song.wav")).key) == ("C", None)
    user.quit()
    user = start()
    user.choose(0)
    assert user.tracks[0].key == "C"
    user.window.menus.export_as["stem"].trigger()
    user.settle()
    assert read_tags(user.tracks[0].stem_file).key == "C"
    user.window.keys.reset.trigger()
    user.settle()
    assert ("Am (est.)" in user.rows[0], read_tags(vocals).key) == (True, "Am")


@pytest.fixture
def crate(start, tmp_path):
    facts = [(124, "8A"), (126, "Em"), (62.5, "1d"), (124, "3A"), (140, "Am"), (None, "")]
    rows = [
        Row(tmp_path / f"{n}.mp3", about=TrackFacts(f"{n}", "", 60, *each, ""), state=State.FAILED)
        for n, each in enumerate(facts)
    ]
    rows[-1].found = Analysis(beat="steady", bpm=120, first_downbeat=0, key="Dm")
    user = start()
    user.workspace.model.append(rows)
    return user


def test_the_list_finds_the_tracks_that_mix_with_one(crate):
    crate.choose(0)
    crate.press("Ctrl+K")
    assert crate.window.toolbar.search.text() == "~8A ~124"
    assert [track.title for track in crate.workspace.model.shown] == ["0", "1", "2", "5"]


def test_every_key_is_shown_in_the_chosen_notation(crate):
    for notation, keys in [
        ("camelot", "8A 9A 8B 3A 8A 7A"),
        ("open_key", "1m 2m 1d 8m 1m 12m"),
        ("musical", "Am Em C Bbm Am Dm"),
        (None, "8A Em 1d 3A Am Dm"),
    ]:
        crate.window.keys.notations[notation].trigger()
        assert [track.key for track in crate.tracks] == keys.split()
        assert load_settings().output.key_notation == notation


def on_the_deck(start, path, stems):
    tracks = [[each] for each in (stems.sum(axis=0), *stems)]
    write_stem_file(path, tracks, StemFormat(codec="alac"))
    user = start()
    user.drop(path)
    user.until(lambda: user.tracks[0].found and user.deck.loaded)
    return user


def test_the_deck_shows_the_vocals_and_clicks_on_the_grid(start, tmp_path):
    stems = music.song(music.steady(120, 13, 0.25), rate=44100) / 2
    stems[3, :, 190_000:360_000] = music.tones([69], 4, 44100)[:170_000]
    user = on_the_deck(start, tmp_path / "a.stem.mp4", stems)
    assert user.deck.console.lanes.accessibleName() == "Waveforms. Vocals 3-4."
    user.player.set_gains([0] * 4)
    user.press("Shift+M")
    heard = np.flatnonzero(user.listen(50_000)[0])
    assert heard[np.diff(heard, prepend=-9999) > 4000] == pytest.approx([0, 22050, 44100], abs=3)


def test_the_deck_says_when_there_are_no_vocals(start, tmp_path):
    stems = music.song(music.steady(120, 9), rate=44100) / 2
    user = on_the_deck(start, tmp_path / "a.stem.mp4", stems)
    assert user.deck.console.lanes.accessibleName() == "Waveforms. No vocals."
