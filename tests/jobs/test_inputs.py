import sys
from pathlib import Path

import pytest

from stemsep.jobs.inputs.tracks import find_tracks
from tests.support.audio_files import JPEG
from tests.support.tracks import statuses, track

SONGS = ["music/Zoë/Déjà vu.mp3", "music/100% #1.flac"]


def found(*paths):
    return [each.path.as_posix() for each in find_tracks([*map(Path, paths)], Path("out"))]


def test_a_folder_gives_its_tracks_and_nothing_else():
    wanted = ["m/...And Justice/.38.mp3", "m/a.MP3", "m/b/c.wav", "m/no suffix"]
    unwanted = ["m/._a.mp3", "m/.Trashes/x.mp3", "m/__MACOSX/x.mp3", "m/d.mp3.part", "m/.d.mp3.Xy"]
    for name in wanted + unwanted:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        track("x.mp3").rename(name)
    Path("m/Folder.JPG").write_bytes(JPEG)
    Path("m/cover").write_bytes(JPEG)
    Path("m/list.m3u").write_text("elsewhere.mp3")
    assert sorted(found("m")) == wanted
    assert found("m/Folder.JPG", "m/._a.mp3", "m/a.MP3") == ["m/a.MP3"]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_links_are_followed_once_and_loops_not_at_all():
    for name in ("m/z/a.wav", "elsewhere/b.wav", "outside.wav"):
        track(name)
    links = {"alias": "z", "z/up": "..", "top": "..", "more": "../elsewhere", "me.wav": "me.wav"}
    for name, target in (links | {"a.wav": "z/a.wav"}).items():
        Path("m", name).symlink_to(target)
    assert found("m", "m/z/a.wav") == ["m/z/a.wav", "m/more/b.wav"]


@pytest.mark.parametrize(
    "choices", [{"out": "m"}, {"out": "m/s"}, {"out": "m", "filename": "../{track} {stem}.{ext}"}]
)
def test_our_own_outputs_are_no_inputs(run, choices):
    track("m/s/a.wav")
    assert statuses(run("m", **choices) + run("m", **choices)) == ["done", "skipped"]
    assert found("m") == ["m/s/a.wav"]


def test_the_output_mirrors_the_folder_tree(steps_for):
    track("m/House/2024/a.wav")
    assert steps_for("m")[0].outputs["bass"] == Path("out/htdemucs/House/2024/a/bass.wav")


@pytest.mark.parametrize(
    ("spell", "encoding", "end"),
    [
        (lambda name: f"../{name}", "utf-8", "\n"),
        (lambda name: f"../{name}".replace("/", "\\"), "cp1252", "\r\n"),
        (lambda name: f"../{name.upper()}", "utf-8-sig", "\r"),
        (lambda name: f"../{name}".replace("é", "e\u0301"), "utf-16", "\r\n"),
        (lambda name: f' "{Path(name).absolute()}" ', "utf-8", "\n\n"),
        (lambda name: Path(name).absolute().as_uri(), "utf-8", "\n"),
        (lambda name: Path(name).absolute().as_uri().replace("///", "//localhost/"), "ascii", "\n"),
    ],
)
def test_playlists_as_players_write_them(spell, encoding, end):
    songs = [track(name).resolve() for name in SONGS]
    lines = ["#EXTM3U", *(line for name in SONGS for line in ("#EXTINF:1,x", spell(name)))]
    Path("lists").mkdir()
    Path("lists/set.M3U8").write_bytes(end.join(lines).encode(encoding))
    assert [Path(path).resolve() for path in found("lists/set.M3U8")] == songs


def test_what_a_playlist_lacks_is_named_and_the_rest_goes_on(run):
    Path("set.m3u").write_text(f"gone.mp3\nD:\\Music\\x.mp3\n{'x' * 300}\n{track('a.wav')}\na.wav")
    results = run("set.m3u", "none.m3u")
    assert statuses(results) == ["failed", "failed", "failed", "done", "failed"]
    assert results[0].error.startswith("gone.mp3, listed in set.m3u, is not a file")
    assert results[1].error.startswith("D:\\Music\\x.mp3, listed")
    assert "none.m3u cannot be read" in results[4].error
