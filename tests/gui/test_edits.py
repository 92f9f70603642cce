"""An edit that is made on the deck is the one that `stemsep mix` makes."""

import numpy as np
import soundfile
from PyQt6.QtTest import QTest
from PyQt6.QtWidgets import QFileDialog

from stemsep.audio.tags import Tags, read_tags, write_tags
from stemsep.formats.stem.writer import StemFormat
from tests.support import music
from tests.support.command import stemsep
from tests.support.stem_files import write_stem_file


def enter(user, field, text):
    user.click(field)
    QTest.keyClicks(field, text)
    user.press("Return")


def little_vocal(user):
    enter(user, user.deck.console.strips["vocals"].level, "-12")
    return "--levels", "vocals=-12"


def acapella(user):
    bar = user.deck.beat_bar
    user.click(user.deck.header.presets.buttons["acapella"])
    enter(user, bar.tempo, "126")
    bar.keys.aboutToShow.emit()
    next(each for each in bar.keys.actions() if each.text() == "8A (+2)").trigger()
    return "--levels", "vocals=0,rest=off", "--tempo", "126", "--key", "8A"


def intro(user):
    user.deck.commands.intros[16].trigger()
    return "--intro", "16"


def test_the_deck_and_the_command_give_the_same_samples(
    start, out, tmp_path, pass_through, monkeypatch
):
    stems, source = music.song(music.steady(124, 12, 0.3), rate=44100) / 2, tmp_path / "a.stem.mp4"
    tracks = [[each] for each in (stems.sum(axis=0), *stems)]
    write_stem_file(source, tracks, StemFormat(codec="alac"))
    write_tags(source, Tags(title="Halo", key="6A"))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *offer: (offer[2], offer[4]))
    user = start()
    user.drop(source)
    user.until(lambda: user.deck.loaded and user.deck.looper.bars)
    for make in (little_vocal, acapella, intro):
        options = make(user)
        user.press("Ctrl+E")
        user.settle()
        folder = tmp_path / make.__name__
        assert stemsep("mix", source, "-o", folder, *options).status == 0
        (by_command,) = folder.iterdir()
        by_deck = out / by_command.name
        np.testing.assert_array_equal(soundfile.read(by_deck)[0], soundfile.read(by_command)[0])
        assert read_tags(by_deck).key == read_tags(by_command).key
        while user.window.menus.undo.isEnabled():
            user.press("Ctrl+Z")
    assert sorted(path.name for path in out.iterdir()) == [
        "Halo (16-bar intro).wav",
        "Halo (Acapella, 126 BPM, 8A).wav",
        "Halo (Vocals -12 dB).wav",
    ]
