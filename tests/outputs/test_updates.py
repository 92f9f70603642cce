"""A rerun brings the source's changes into finished files, and never runs the model for it."""

import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mutagen
import pytest
from msgspec import structs
from mutagen import id3

from stemsep.audio.fingerprint import audio_digest, audio_digests
from stemsep.audio.tags import Cover, Tags, read_tags, write_tags
from stemsep.audio.tags.editing import edit_tags
from stemsep.dj.marks import Cue, Grid, GridMarker, Marks
from stemsep.dj.serato import markers
from stemsep.dj.serato.tags import stored_marks, write_marks
from stemsep.inputs.tracks import Track
from stemsep.outputs.merge import digest, merge
from stemsep.outputs.records import open_records
from stemsep.outputs.updates import updating
from stemsep.pipeline.plan import plan
from stemsep.progress import Monitor
from stemsep.settings.options import Settings
from tests.support.audio_files import JPEG, PNG, overwrite
from tests.support.command import stemsep
from tests.support.tracks import contents, track
from tests.support.user_edits import add_block, add_note

pytestmark = pytest.mark.usefixtures("pass_through")
FORMATS = ["wav", "aiff", "flac", "mp3", "stem"]
OLD = Tags("Old", "Björk", genre="House", bpm=120.5, year="1997-09-22", track=1, rating=3)
NEW = replace(OLD, title="New", genre=None, key="Am", year="1998", track=2, track_total=9, rating=5)
VOCALS = Path("out/htdemucs/song/vocals.flac")


def outcomes(results):
    return [result.outcome for result in results]


@pytest.mark.parametrize(
    ("before", "source", "file", "after", "conflict"),
    [
        ("a", "a", "a", "a", False),
        ("a", "b", "a", "b", False),
        ("a", "a", "b", "b", False),
        ("a", "b", "b", "b", False),
        ("a", "b", "c", "c", True),
        (None, "b", None, "b", False),
        (None, None, "c", "c", False),
        (None, "b", "c", "c", True),
        ("a", None, "a", None, False),
        ("a", "a", None, None, False),
        ("a", None, "c", "c", True),
        ("a", "b", None, None, True),
    ],
)
def test_the_cases_of_the_merge(before, source, file, after, conflict):
    merged = merge({"x": (digest(before),) * 2}, {"x": source}, {"x": file})
    assert (merged.changes.get("x", file), merged.conflicts) == (after, ["x"] if conflict else [])
    again = merge(merged.written({"x": after}), {"x": source}, {"x": after})
    assert (again.changes, again.conflicts) == ({}, [])


@pytest.mark.parametrize("format", FORMATS)
def test_tags_and_cover_arrive_and_all_else_stays(run, pass_through, format):
    write_tags(source := track("song.flac"), replace(OLD, cover=Cover(JPEG, "image/jpeg")))
    path = next(iter(run(source, format=format)[0].outputs.values()))
    notes, audio = [add_note(path, "a note"), add_block(path, "a block")], audio_digest(path)
    write_tags(source, replace(NEW, cover=Cover(PNG, "image/png")))
    pass_through.clear()
    (result,) = run(source, format=format)
    assert (result.status, result.outcome, result.warnings) == ("skipped", "updated", [])
    changed = ["title", "genre", "key", "year", "track", "track_total", "cover", "rating"]
    assert (result.updated, pass_through, audio_digest(path)) == (changed, [], audio)
    assert all(note in path.read_bytes() for note in notes)
    fresh = run(source, format=format, out="fresh", force=True)[0].outputs.values()
    assert read_tags(path) == read_tags(next(iter(fresh)))
    assert outcomes(run(source, format=format)) == ["skipped"]


def test_a_wav_s_two_kinds_of_tags_are_both_updated(run):
    write_tags(source := track("song.wav"), OLD)
    path = run(source)[0].outputs["bass"]
    path.write_bytes(path.read_bytes().replace(b"House\0", b"Mine!\0"))  # in RIFF INFO alone
    write_tags(source, replace(OLD, title="New", genre="Techno"))
    run(source)
    data = path.read_bytes()
    assert (b"New (Bass)\0" in data, b"Old" in data, b"Mine!" in data) == (True, False, True)
    assert str(mutagen.File(path)["TCON"]) == "Techno"


def test_the_row_names_what_changed_and_a_conflict_once():
    write_tags(track("m/song.wav"), OLD)
    track("m/other.wav", 1)
    command = "m", "-o", "out", "--flac"
    stemsep(*command)
    edit_tags(VOCALS, Tags(), Tags(genre="Mine", album="Mine"))
    write_tags(Path("m/song.wav"), replace(OLD, genre="Techno", artist="Bjork"))
    before, plan = contents("out"), stemsep(*command, "--dry-run")
    assert plan.out.splitlines()[1].startswith("update ") and "(artist, genre)" in plan.out
    assert ("1 to update" in plan.err, contents("out")) == (True, before)
    first, second = stemsep(*command), stemsep(*command)
    assert "(updated: artist, genre)" in first.err and "1 updated, 1 skipped" in first.err
    assert f"{VOCALS} keeps its own genre, which changed both" in first.err
    assert second.err == "2 tracks: 0 separated, 2 skipped, 0 failed.\n"
    tags = read_tags(VOCALS)
    assert (tags.artist, tags.genre, tags.album) == ("Bjork", "Mine", "Mine")
    assert read_tags(VOCALS.with_stem("bass")).genre == "Techno"


def test_an_edited_stem_is_named_and_the_others_are_updated(run):
    bass, vocals = (run(track("song.wav"))[0].outputs[stem] for stem in ("bass", "vocals"))
    edited = overwrite(vocals, 2000, b"an edit").read_bytes()
    write_tags(Path("song.wav"), OLD)
    (result,) = run("song.wav")
    assert (result.outcome, result.conflicts, vocals.read_bytes()) == ("updated", ["audio"], edited)
    assert result.warnings == [f"{vocals} was edited after stemsep wrote it, and stays."]
    assert read_tags(bass).artist == "Björk"


def test_a_library_s_tags_arrive_and_outlast_a_run_without_it(engine, run, run_job):
    def convert(tags):
        tracks, settings = [Track(source, known_tags=tags)], Settings(out=Path("out"))
        (job,) = plan(tracks, settings, engine.models, Monitor())
        return run_job(job).outputs["bass"]

    source = track("song.wav")
    convert(Tags("Title", comment="Old", label="Gone"))
    path = convert(Tags("Title", comment="New"))
    write_tags(source, Tags(artist="Björk"))
    assert run(source)[0].updated == ["artist"]
    assert read_tags(path) == Tags("Title (Bass)", "Björk", comment="New")


def test_damaged_tags_in_the_source_remove_none(run):
    write_tags(source := track("song.flac"), OLD)
    path = run(source)[0].outputs["bass"]
    overwrite(source, source.read_bytes().index(b"TITLE=") - 8, b"\xff\xff\xff\x7f")
    assert read_tags(source) == Tags()
    assert (outcomes(run(source)), read_tags(path).title) == (["skipped"], "Old (Bass)")


@pytest.mark.parametrize("filename", ["{track}/{stem}.{ext}", "../{artist_title} ({stem}).{ext}"])
def test_a_track_keeps_its_stems_wherever_it_goes(run, pass_through, filename):
    def rerun(folder, out="out", **choices):
        (result,) = run(folder, out=out, filename=filename, **choices)
        return result.outcome, result.outputs["bass"].with_suffix("").relative_to(out)

    write_tags(track("usb/music/House/2024/a.mp3"), OLD)
    _, bass = rerun("usb/music")
    pass_through.clear()
    assert rerun("usb/music/House") == rerun("usb/music/House/2024/a.mp3") == ("skipped", bass)
    Path("usb/music/House/2024/a.mp3").rename("usb/music/b.mp3")
    assert rerun("usb/music") == ("skipped", bass)
    write_tags(Path("usb/music/b.mp3").rename("usb/music/House/c.mp3"), NEW)
    assert rerun("usb/music") == ("updated", bass)
    Path("usb").rename("usb 1")
    Path("out").rename("usb 1/out")
    assert rerun("usb 1/music", "usb 1/out") == ("skipped", bass)
    assert rerun("usb 1/music", "usb 1/out", format="flac") == ("reused", bass)
    assert (len(contents("usb 1/out")), pass_through) == (8, [])


def test_two_tracks_that_swap_names_keep_their_own_stems(run):
    one, other = run(track("m/a.wav"), track("m/b.wav", 1))
    Path("m/a.wav").rename("aside")
    Path("m/b.wav").rename("m/a.wav")
    Path("aside").rename("m/b.wav")
    assert [result.outputs for result in run("m")] == [other.outputs, one.outputs]


def cue(pad, seconds, name=""):
    return Cue(seconds, None, pad, name, "#CC0000")


def grid(bpm):
    return Grid((GridMarker(0.0625, bpm),))


@pytest.mark.parametrize("format", FORMATS)
def test_cues_are_merged_pad_by_pad(run, format):
    path = next(iter(run(track("song.wav"), format=format)[0].outputs.values()))
    audio, loop = audio_digest(path), Cue(0.01, 0.02, loop_slot=0)
    with updating(None) as files:
        first = Marks(grid(120), (*(cue(pad, 0.01) for pad in range(5)), loop))
        assert files.update(path, first, bpm=120.0, key="Am").is_first
        # The DJ moves the first two, deletes the third, and adds one.
        mine = cue(0, 0.05), cue(1, 0.05), cue(3, 0.01), cue(4, 0.01), cue(7, 0.07, "Mine"), loop
        write_marks(path, Marks(None, mine))
        # The library moves the second and the fourth, deletes the fifth and the loop, and adds one.
        later = cue(0, 0.01), cue(1, 0.02), cue(2, 0.01), cue(3, 0.03), cue(5, 0.06, "New")
        changes = files.update(path, Marks(grid(121), later), bpm=121.0, key="Am")
        assert changes.updated == ["cue 4", "cue 5", "cue 6", "loop 1", "grid", "bpm"]
        assert (changes.conflicts, changes.is_first) == (["cue 2"], False)
        expected = cue(0, 0.05), cue(1, 0.05), cue(3, 0.03), later[-1], cue(7, 0.07, "Mine")
        assert stored_marks(path) == Marks(grid(121), expected)
        assert (read_tags(path).bpm, audio_digest(path)) == (121, audio)
        before = path.stat().st_mtime_ns
        assert not files.update(path, Marks(None, later)).updated
    assert outcomes(run("song.wav", format=format)) == ["skipped"]
    assert path.stat().st_mtime_ns == before


def test_a_corrected_tempo_outlasts_other_settings_and_yields_to_the_dj(run):
    write_tags(track("song.wav"), Tags(bpm=60))
    path = run("song.wav", format="stem")[0].outputs["stem"]
    with updating(None) as files:
        assert files.update(path, bpm=120.0).updated == ["bpm"]
        assert run("song.wav", format="stem", codec="alac")[0].warnings == []
        assert read_tags(path).bpm == 120
        edit_tags(path, Tags(), Tags(bpm=124))
        assert (files.update(path, bpm=122.0).conflicts, read_tags(path).bpm) == (["bpm"], 124)


def test_serato_s_other_entries_outlast_new_cues():
    entries = b"COLOR\0\0\0\0\4\0\x99\xff\x99" + b"FLIP\0\0\0\0\3abc" + b"BPMLOCK\0\0\0\0\1\1"
    earlier = b"\1\1" + markers.to_base64(b"\1\1" + entries + b"\0")
    data = markers.from_base64(markers.cue_bytes([cue(0, 1)], earlier)[2:])
    assert entries[:14] in data and entries[14:] in data and b"CUE" in data


KILLED = """
import os, signal, sys
from stemsep.cli import main
from stemsep.outputs import merge, records

owner, name = (merge, "write_changes") if sys.argv[1] == "writing" else (records.Records, "add")
real = getattr(owner, name)

def killing(first, *arguments, **options):
    if name == "write_changes":
        os.truncate(first, 1000)
    if name == "write_changes" or any(record.name.endswith("bass.flac") for record in arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)
    return real(first, *arguments, **options)

setattr(owner, name, killing)
main(["song.wav", "-o", "out", "--flac"])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")
@pytest.mark.parametrize(("moment", "new"), [("writing", 0), ("recording", 2)])
def test_a_kill_in_mid_update_leaves_each_file_old_or_new(run, moment, new):
    write_tags(track("song.wav"), OLD)
    run("song.wav", format="flac")
    old = contents("out")
    write_tags(Path("song.wav"), NEW)
    assert subprocess.run([sys.executable, "-c", KILLED, moment]).returncode == -signal.SIGKILL
    left = {name: data for name, data in contents("out").items() if name in old}
    (result,) = run("song.wav", format="flac")
    assert (result.outcome, result.warnings) == ("updated", [])
    after = contents("out")
    assert after.keys() == old.keys() == left.keys()
    assert all(left[name] in (old[name], after[name]) for name in old)
    assert sum(left[name] == after[name] for name in old) == new
    assert {read_tags(Path("out", name)).key for name in after} == {"Am"}


def test_copies_that_move_together_keep_their_own_stems(run):
    for name in ("a", "b"):
        write_tags(track(f"music/{name}.wav"), Tags(title=name))
    first = [each.outputs for each in run("music")]
    again = run(Path("music").rename("moved"))
    assert [(each.outcome, each.outputs) for each in again] == [("skipped", each) for each in first]


@pytest.mark.parametrize("new", ["Music/album/song.wav", "music/album/Song.wav"])
def test_a_track_that_its_old_path_still_leads_to_has_moved(run, new):
    """As after a change of letter case on Windows or a stick, or with a link left behind."""
    old = track("music/album/song.wav")
    (first,) = run("music")
    Path(new).parent.mkdir(parents=True, exist_ok=True)
    old.symlink_to(old.rename(new).resolve())
    assert [(each.status, each.outputs) for each in run(new)] == [("skipped", first.outputs)]


def test_a_tag_that_changes_during_the_writing_arrives_with_the_next_run(run, monkeypatch):
    def retag(*_):
        write_tags(source, Tags(artist="Late"))
        return audio_digests(*_)

    source = track("song.wav")
    with monkeypatch.context() as patch:
        patch.setattr("stemsep.pipeline.track.audio_digests", retag)
        run(source)
    assert read_tags(run(source)[0].outputs["bass"]).artist == "Late"


@pytest.mark.parametrize(("title", "encoding"), [("夜に駆ける", "cp932"), ("Été", "utf-8")])
def test_stems_that_version_1_named_from_a_misread_tag_are_found(run, title, encoding):
    source, name = track("song.mp3"), "{title}/{stem}.{ext}"
    misread = title.encode(encoding).decode("latin-1")
    file = mutagen.File(source)
    file["TIT2"] = id3.TIT2(id3.Encoding.LATIN1, misread)
    file.save()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stemsep.outputs.naming.read_tags", lambda *_, **__: Tags(title=misread))
        (first,) = run(source, filename=name)
    with open_records() as records:
        records.add([structs.replace(r, place=None) for r in records.below(str(Path.cwd()))])
    assert read_tags(source).title == title
    (again,) = run(source, filename=name)
    assert (again.status, again.outputs) == ("skipped", first.outputs)


def test_the_tags_keep_the_names_that_records_store():
    stored = """title artist album album_artist composer grouping genre comment bpm key label
    remixer catalog_number isrc year track track_total cover rating"""
    assert vars(Tags()).keys() >= set(stored.split())
