"""A finished track whose source has been renamed, or has gone with its folder."""

import pytest
import soundfile
from PyQt6.QtWidgets import QFileDialog

from stemsep.audio.tags import Tags, read_tags, write_tags
from stemsep.settings.file import save_settings
from tests.support.signals import match_db


@pytest.fixture
def ready(start, song, pass_through):
    save_settings({"filename": "{artist_title} ({stem_title}).{ext}"})
    user, source = start(), song()
    write_tags(source, Tags(title="Halo", artist="Ana", genre="House"))
    user.workspace.preferences.set_kind("separate")
    user.drop(source)
    user.settle()
    return user, source


@pytest.mark.parametrize("renamed", ["file", "folder"])
def test_it_is_exported_from_its_stems(ready, renamed, pass_through, out, monkeypatch):
    user, source = ready
    vocals, segments = soundfile.read(user.tracks[0].files["vocals"])[0], len(pass_through)
    instrumental = soundfile.read(source)[0] - vocals
    old = source if renamed == "file" else source.parent
    old.rename(old.with_stem("renamed"))

    user.window.menus.export_as["pair"].trigger()
    user.settle()
    track = user.tracks[0]
    assert (track.state, track.warnings, len(pass_through)) == ("done", [], segments)
    assert track.files["no_vocals"].name == "Ana - Halo (Instrumental).wav"
    assert match_db(instrumental, soundfile.read(track.files["no_vocals"])[0]) > 100

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *offer: (offer[2], offer[4]))
    user.press("W")
    user.press("Ctrl+E")
    user.settle()
    for path, part in (
        (track.files["no_vocals"], "Instrumental"),
        (out / "Ana - Halo (Acapella).wav", "Acapella"),
    ):
        tags = read_tags(path)
        assert (tags.title, tags.artist, tags.genre) == (f"Halo ({part})", "Ana", "House")


def test_without_kept_stems_it_stays_ready_and_says_why(ready):
    user, source = ready
    files = user.tracks[0].files
    source.unlink()
    user.window.gpu.clear("stems")
    user.settle()
    user.window.menus.export_as["pair"].trigger()
    user.settle()
    assert (user.tracks[0].state, user.tracks[0].files) == ("done", files)
    assert f"{source} is gone" in user.window.notice.text.text()
