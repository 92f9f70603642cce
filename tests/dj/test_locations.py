import sys
import unicodedata
from pathlib import Path

import pytest

from stemsep.dj.locations import Location, Volumes
from stemsep.errors import UsageError

WINDOWS = ["C:/:Users/:dj/:Music/:a.mp3", "D:/:Sets/:b.mp3"]
MAC = ["Studio/:Users/:dj/:Music/:a.mp3", "USB Stick/:Sets/:b.mp3"]


@pytest.mark.parametrize(
    ("keys", "old", "key"),
    [
        (WINDOWS, "C:\\Users\\dj\\Music", "C:/:Users/:dj/:Music"),
        (WINDOWS, "c:/Users/dj/Music/", "C:/:Users/:dj/:Music"),
        (WINDOWS, "C:/:Users/:dj/:", "C:/:Users/:dj"),
        (WINDOWS, "d:", "D:"),
        (WINDOWS, "\\\\nas\\music", "\\\\nas/:music"),
        (MAC, "/Users/dj/Music", "Studio/:Users/:dj/:Music"),
        (MAC, "/Volumes/usb stick/Sets", "USB Stick/:Sets"),
        (MAC, "USB Stick", "USB Stick"),
        (MAC, "/", "Studio"),
        (MAC[1:], "/Users/dj", "Macintosh HD/:Users/:dj"),
    ],
)
def test_a_map_works_in_both_directions(tmp_path, keys, old, key):
    volumes = Volumes(keys, [(old, tmp_path)])
    location = Location.from_key(f"{key}/:R&B/:é.mp3")
    assert volumes.path(location) == tmp_path / "R&B" / "é.mp3"
    assert volumes.location(tmp_path / "R&B" / "é.mp3") == location


def test_the_longest_map_wins_and_only_whole_names_match(tmp_path):
    volumes = Volumes(WINDOWS, [("D:", tmp_path), ("D:\\Sets", tmp_path / "deep")])
    assert volumes.path(Location.from_key("D:/:sets/:b.mp3")) == tmp_path / "deep" / "b.mp3"
    assert volumes.path(Location.from_key("D:/:Sets2/:b.mp3")) == tmp_path / "Sets2" / "b.mp3"
    assert volumes.location(tmp_path / "deep" / "x").key == "D:/:Sets/:x"
    assert volumes.location(tmp_path / "deeper").key == "D:/:deeper"


def test_a_file_is_found_under_another_case_or_accent(tmp_path):
    file = tmp_path / "MUSIC" / unicodedata.normalize("NFD", "Café.MP3")
    file.parent.mkdir()
    file.touch()
    volumes = Volumes(WINDOWS, [("D:", tmp_path)])
    assert volumes.path(Location.from_key("D:/:Music/:Café.mp3")).samefile(file)


@pytest.mark.parametrize(
    ("keys", "text"),
    [(WINDOWS, "D:Stems"), (WINDOWS, "/mnt/d"), (MAC, "Stems"), (MAC, "~/Music"), (MAC, "")],
)
def test_a_path_that_traktor_cannot_have_is_refused(keys, text):
    with pytest.raises(UsageError, match="Traktor machine"):
        Volumes(keys).parse(text)


@pytest.mark.skipif(sys.platform != "linux", reason="WSL is Linux")
def test_only_wsl_sees_windows_drives_without_a_map(monkeypatch):
    location = Location.from_key("Q:/:Sets/:b.mp3")
    monkeypatch.delenv("WSL_DISTRO_NAME", raising=False)
    assert Volumes(WINDOWS).path(location) is None
    monkeypatch.setenv("WSL_DISTRO_NAME", "Ubuntu")
    assert Volumes(WINDOWS).path(location) == Path("/mnt/q/Sets/b.mp3")
    assert Volumes(WINDOWS).location(Path("/mnt/q/Sets/b.mp3")) == location
    assert Volumes(WINDOWS).location(Path("/home/dj")) is None
