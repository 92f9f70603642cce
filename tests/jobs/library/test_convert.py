import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from stemsep.audio.stem_file.writer import StemFormat, write_stem_file
from stemsep.audio.tags import Tags, read_tags, write_tags
from tests.support import audio_files as files
from tests.support.command import stemsep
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
        "traktor", "convert", nml, "-o", drive / "Stems", "--map", f"d:\\={drive}", *flags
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
    assert stemsep("traktor", "convert", nml, *flags).status == 0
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
    assert stemsep("traktor", "list", nml).out == "     2  Gigs/[bold]Café\n smart  Gigs/Recent\n"
    document = json.loads(stemsep("traktor", "list", nml, "--json").out)
    assert document["tracks"] == 3
    assert document["playlists"][0] == {
        "name": "Gigs/[bold]Café",
        "path": ["Gigs", "[bold]Café"],
        "smart": False,
        "tracks": 2,
    }
