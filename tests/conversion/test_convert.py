import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier, BrokenBarrierError
from xml.etree import ElementTree

import pytest
from hypothesis import given

from stemsep.app.libraries import Conversion, Destination
from stemsep.audio.tags import Tags, read_tags, write_tags
from stemsep.dj.traktor.collection import read_collection
from stemsep.dj.traktor.nml import nml_bytes
from stemsep.formats.stem.writer import StemFormat
from stemsep.outputs.job import Result
from tests.support import audio_files as files
from tests.support.command import stemsep
from tests.support.mutations import examples, mutated
from tests.support.nml import (
    ANALYSED,
    cue,
    entries_in,
    entry,
    folder,
    playlist,
    playlists_in,
    smart_list,
    write_nml,
)
from tests.support.stem_files import write_stem_file

pytestmark = pytest.mark.usefixtures("pass_through")
NAMES = ("a.wav", "Café & 'B'.flac", "c.wav")
A, B, C = (f"D:/:Music/:{name}" for name in NAMES)
STEM_A, STEM_B, STEM_C = (f"D:/:Stems/:{Path(name).stem}.stem.mp4" for name in NAMES)
ENTRIES = [entry(A, ANALYSED + cue(250, 0, 1)), entry(B, title='<"Café"> & B'), entry(C, "")]


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "Music").mkdir()
    for seed, name in enumerate(NAMES):
        files.write(tmp_path / "Music" / name, files.music(22050, seed=seed))
    return tmp_path


def convert(drive, entries, *nodes, flags=("--all",), **options):
    nml = write_nml(drive / "collection.nml", entries, *nodes, **options)
    before = nml.read_bytes(), nml.stat().st_mtime_ns
    outcome = stemsep(
        "library", "convert", nml, "-o", drive / "Stems", "--map", f"d:\\={drive}", *flags
    )
    assert (nml.read_bytes(), nml.stat().st_mtime_ns) == before
    return outcome


def listed(m3u8):
    lines = m3u8.read_text("utf-8").splitlines()
    return [(m3u8.parent / line).resolve(strict=True).name for line in lines if line[0] != "#"]


@pytest.mark.parametrize("version", [19, 20])
def test_playlists_keep_their_tree_and_order(drive, version):
    tree = folder("Gigs & <Co>", playlist("Warm/up", [B, A, B]), smart_list("Recent"))
    outcome = convert(
        drive,
        ENTRIES,
        tree,
        playlist("Peak", [A]),
        playlist("Not this", [C]),
        flags=["--playlist", "gigs & <co>", "--playlist", "Peak", "--json"],
        version=version,
        extra='<FUTURE A="1"></FUTURE>',
    )
    assert outcome.status == 0
    assert "'Gigs & <Co>/Recent' is a smart list" in outcome.err
    *tracks, written = outcome.results
    assert [each["status"] for each in tracks] == ["done", "done"]
    nml = Path(written["nml"])
    assert playlists_in(nml) == {"Gigs & <Co>/Warm/up": [STEM_B, STEM_A, STEM_B], "Peak": [STEM_A]}
    root, new = ElementTree.parse(nml).getroot(), entries_in(nml)
    assert (root.get("VERSION"), root.find("FUTURE").get("A")) == (str(version), "1")
    assert root.find("COLLECTION").get("ENTRIES") == "2"
    assert {key.get("TYPE") for key in root.iter("PRIMARYKEY")} == {"STEM"}
    assert len({each.get("UUID") for each in root.iter("PLAYLIST")} - {"ab" * 16}) == 2
    assert new[STEM_B].get("TITLE") == '<"Café"> & B'
    assert new[STEM_A].find("LOCATION").get("VOLUMEID") == "0a1b2c3d"
    assert new[STEM_A].find("INFO").get("COMMENT") == 'R&B "edit"\nà deux'
    assert new[STEM_A].find("INFO").get("PLAYTIME_FLOAT") == "0.500000"
    assert new[STEM_A].find("CUE_V2").get("START") == "250.000000"
    assert listed(drive / "Stems" / "Gigs & _Co_" / "Warm_up.m3u8") == [
        key.split("/:")[-1] for key in (STEM_B, STEM_A, STEM_B)
    ]


def test_a_second_run_adds_only_what_is_new(drive, pass_through):
    old = playlist("Old", [A])
    convert(drive, ENTRIES, old, playlist("Set", [A, B]))
    first = (drive / "Stems" / "stems-001.nml").read_bytes()

    pass_through.clear()
    assert "nothing new" in convert(drive, ENTRIES, old, playlist("Set", [A, B])).err
    assert not pass_through

    outcome = convert(drive, ENTRIES, old, playlist("Set", [A, C, B]))
    assert "Earlier tracks are in stems-001.nml" in outcome.err
    assert list(entries_in(drive / "Stems" / "stems-002.nml")) == [STEM_C]
    assert playlists_in(drive / "Stems" / "stems-002.nml") == {"Set": [STEM_A, STEM_C, STEM_B]}
    assert len(listed(drive / "Stems" / "Set.m3u8")) == 3
    assert (drive / "Stems" / "stems-001.nml").read_bytes() == first


def test_what_the_collection_has_imported_is_never_written_again(drive):
    convert(drive, ENTRIES, playlist("Set", [A]))
    (drive / "Stems" / "stems-001.nml").unlink()
    convert(drive, [*ENTRIES, entry(STEM_A, cue(999))], playlist("Set", [A, B]))
    assert list(entries_in(drive / "Stems" / "stems-001.nml")) == [STEM_B]


def test_imported_playlists_do_not_come_back(drive):
    convert(drive, ENTRIES, playlist("Set", [A]))
    imported = folder("Imported", playlist("Set", [STEM_A]))
    outcome = convert(drive, [*ENTRIES, entry(STEM_A)], playlist("Set", [A]), imported)
    assert "nothing new" in outcome.err
    assert "Earlier" not in outcome.err


def test_a_stem_file_keeps_its_place_and_its_entry(drive):
    own = "D:/:Music/:own.stem.mp4"
    write_stem_file(drive / "Music" / "own.stem.mp4", [[files.music(5000)]] * 5, StemFormat())
    convert(drive, [*ENTRIES, entry(own, cue(7))], playlist("Set", [A, own, B]))
    nml = drive / "Stems" / "stems-001.nml"
    assert playlists_in(nml) == {"Set": [STEM_A, own, STEM_B]}
    assert [each.tag for each in entries_in(nml)[own]] == ["LOCATION", "CUE_V2"]
    assert listed(drive / "Stems" / "Set.m3u8")[1] == "own.stem.mp4"
    assert len(list(drive.glob("Stems/*.mp4"))) == 2


def test_bad_tracks_are_reported_and_the_rest_go_on(drive):
    (drive / "Music" / "text.mp3").write_text("not audio")
    keys = ["D:/:Music/:gone.mp3", "Q:/:far.mp3", "D:/:Music/:text.mp3", C, A]
    damaged = entry(C, '<INFO FLAGS="many"></INFO>')
    outcome = convert(drive, [ENTRIES[0], damaged], playlist("Set", keys))
    assert outcome.status == 1
    for cause in ("gone.mp3 does not exist", "far.mp3", "text file", "c.wav is damaged"):
        assert cause in outcome.err
    assert playlists_in(drive / "Stems" / "stems-001.nml") == {"Set": [STEM_A]}


def test_tracks_of_one_name_get_their_own_files(drive):
    shutil.copy(drive / "Music" / "c.wav", drive / "a.wav")
    convert(drive, [ENTRIES[0], entry("D:/:a.wav", cue(9))], playlist("Set", [A, "D:/:a.wav"]))
    nml = drive / "Stems" / "stems-001.nml"
    cues = [entries_in(nml)[key].find("CUE_V2").get("START") for key in playlists_in(nml)["Set"]]
    assert cues == ["250.000000", "9.000000"]


def test_the_collection_and_the_tags_fill_each_others_gaps(drive):
    write_tags(drive / "Music" / "a.wav", Tags(title="In the file"))
    write_tags(drive / "Music" / "c.wav", Tags(bpm=126, key="11A"))
    convert(drive, ENTRIES, playlist("Set", [A, C]))
    tags = read_tags(drive / "Stems" / "a.stem.mp4")
    assert (tags.title, tags.artist, tags.bpm, tags.key) == ("In the file", "Mira Vale", 120, "Am")
    new = entries_in(drive / "Stems" / "stems-001.nml")[STEM_C]
    assert (new.find("TEMPO").get("BPM"), new.find("MUSICAL_KEY").get("VALUE")) == (
        "126.000000",
        "18",
    )


@pytest.mark.parametrize(
    ("key", "old", "seen_as", "expected"),
    [
        ("C:/:Users/:dj", "C:\\Users\\dj", "e:\\My Stems\\", ("E:", "/:My Stems/:", None)),
        ("SSD/:Users/:dj", "/Users/dj", "/Users/dj/S", ("SSD", "/:Users/:dj/:S/:", "SSD")),
        ("SSD/:Users/:dj", "/Volumes/SSD/Users/dj", "/Volumes/USB", ("USB", "/:", "USB")),
    ],
)
def test_from_linux_to_windows_and_macos(drive, key, old, seen_as, expected):
    nml = write_nml(drive / "x.nml", [entry(f"{key}/:a.wav")], playlist("Set", [f"{key}/:a.wav"]))
    flags = ["--map", f"{old}={drive / 'Music'}", "--as", seen_as, "-o", drive / "out"]
    assert stemsep("library", "convert", nml, *flags).status == 0
    ((new_key, new),) = entries_in(drive / "out" / "stems-001.nml").items()
    assert tuple(map(new.find("LOCATION").get, ("VOLUME", "DIR", "VOLUMEID"))) == expected
    assert playlists_in(drive / "out" / "stems-001.nml") == {"Set": [new_key]}


def test_a_linked_folder_in_the_output_keeps_its_name(drive):
    (drive / "Stems").mkdir()
    (drive / "Stems" / "Link").symlink_to(drive / "Music", target_is_directory=True)
    convert(drive, ENTRIES, playlist("Set", [A]), flags=["--filename", "Link/{track}.{ext}"])
    assert list(entries_in(drive / "Stems" / "stems-001.nml")) == ["D:/:Stems/:Link/:a.stem.mp4"]


def test_someone_elses_m3u8_stays(drive):
    (drive / "Stems").mkdir()
    (drive / "Stems" / "Set.m3u8").write_text("mine")
    convert(drive, ENTRIES, playlist("Set", [A]))
    assert (drive / "Stems" / "Set.m3u8").read_text() == "mine"
    assert listed(drive / "Stems" / "Set (2).m3u8") == ["a.stem.mp4"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, "--playlist NAME or --all"),
        (["--all", "--map", "D:"], 2, "OLD=NEW"),
        (["--all", "--as", "Stems"], 2, "no whole path"),
        (["--all", "--mp3-offset", "nan"], 2, "MP3 offset"),
        (["--playlist", "Recent"], 1, "smart list"),
        (["--all", "--dry-run"], 0, "1 to separate"),
    ],
)
def test_these_write_nothing(drive, flags, status, message):
    outcome = convert(drive, ENTRIES, playlist("Set", [A]), smart_list("Recent"), flags=flags)
    assert (outcome.status, message in outcome.err) == (status, True)
    assert not (drive / "Stems").exists()


def test_list(tmp_path):
    nodes = folder("Gigs", playlist("[bold]Café", [A, B]), smart_list("Recent"))
    nml = write_nml(tmp_path / "x.nml", ENTRIES, nodes)
    assert stemsep("library", "list", nml).out == "     2  Gigs/[bold]Café\n smart  Gigs/Recent\n"
    document = json.loads(stemsep("library", "list", nml, "--json").out)
    assert document["tracks"] == 3
    assert document["playlists"][0] == {
        "name": "Gigs/[bold]Café",
        "path": ["Gigs", "[bold]Café"],
        "smart": False,
        "tracks": 2,
    }


def test_runs_into_one_folder_lose_none_of_their_playlists(drive, monkeypatch):
    """Each waits, up to a moment, until all have looked at what the folder holds."""
    nodes = [playlist(name, [key]) for name, key in zip("ABC", (A, B, C), strict=True)]
    results = convert(drive, ENTRIES, *nodes, flags=["--all", "--json"]).results[:3]
    (drive / "Stems" / "stems-001.nml").unlink()
    results = [
        Result(
            input=Path(each["input"]),
            status="done",
            outputs={"stem": Path(each["outputs"]["stem"])},
        )
        for each in results
    ]
    collection, barrier = read_collection(drive / "collection.nml"), Barrier(3)

    def slowly(*arguments):
        with suppress(BrokenBarrierError):
            barrier.wait(0.5)
        return nml_bytes(*arguments)

    def write(chosen):
        destination = Destination("traktor", drive / "Stems", [("D:", drive)])
        return Conversion(collection, [chosen], destination).write(results).to_import[0]

    monkeypatch.setattr("stemsep.dj.traktor.writer.nml_bytes", slowly)
    with ThreadPoolExecutor(3) as pool:
        written = list(pool.map(write, collection.playlists))
    assert [*map(playlists_in, written)] == [{"A": [STEM_A]}, {"B": [STEM_B]}, {"C": [STEM_C]}]


def test_an_emptied_nml_of_an_earlier_run_is_set_aside(drive):
    convert(drive, ENTRIES, playlist("Set", [A]))
    (drive / "Stems" / "stems-001.nml").write_bytes(b"")
    (drive / "Stems" / "stems-001.nml.damaged").write_text("mine")
    outcome = convert(drive, ENTRIES, playlist("Set", [A, B]))
    assert (outcome.status, "is now stems-001 (2).nml.damaged" in outcome.err) == (0, True)
    assert list(entries_in(drive / "Stems" / "stems-002.nml")) == [STEM_A, STEM_B]
    assert (drive / "Stems" / "stems-001.nml.damaged").read_text() == "mine"


def test_a_map_to_the_home_of_nobody_is_refused(drive):
    outcome = convert(drive, ENTRIES, playlist("Set", [A]), flags=["--map", "D:=~nobody9/x"])
    assert (outcome.status, "~nobody9" in outcome.err) == (2, True)


def test_an_acapella_gets_the_originals_entry_under_its_own_title(drive):
    nml = write_nml(drive / "x.nml", ENTRIES, playlist("Set", [A]))
    flags = "--map", f"D:={drive}", "-o", drive / "Stems", "--stems", "acapella,instrumental"
    assert stemsep("library", "convert", nml, *flags).status == 0
    keys = {f"Set ({p})": [f"D:/:Stems/:a ({p}).flac"] for p in ("Acapella", "Instrumental")}
    assert playlists_in(drive / "Stems" / "stems-001.nml") == keys
    new = entries_in(drive / "Stems" / "stems-001.nml")[keys["Set (Acapella)"][0]]
    assert (new.get("TITLE"), new.get("AUDIO_ID")) == ("Glass Tide (Acapella)", None)
    assert (new.find("STEMS"), new.find("INFO").get("RANKING")) == (None, "204")
    assert new.find("CUE_V2").get("START") == "250.000000"


def test_any_change_to_an_nml_gives_stems_or_a_clear_error(drive):
    entries = [entry(A, ANALYSED + cue(80, 4, 0) + cue(250, 5, 1, 500))]
    path = write_nml(drive / "x.nml", entries, folder("Gigs", playlist("Set", [A])))
    odd = b"nan", b"-1", b"1e308", b"9" * 30, b"/:", b"/:..", b"&#0;", b"<NODE/>", b"<ENTRY/>"

    @examples
    @given(mutated(path.read_bytes(), rb'="|<[A-Z]', odd))
    def check(data):
        path.write_bytes(data)
        for old in drive.glob("Stems/*.nml"):
            old.unlink()
        flags = "--all", "-o", drive / "Stems", "--map", f"D:={drive}"
        outcome = stemsep("library", "convert", path, *flags)
        assert "unexpected" not in outcome.err
        assert "Error: " in outcome.err if outcome.status else list(drive.glob("Stems/*.mp4"))
        assert all(playlists_in(each) for each in drive.glob("Stems/*.nml"))

    check()
