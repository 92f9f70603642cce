"""`--format stem`"""

import os
from pathlib import Path

import numpy as np
import pytest

from stemsep import Output, Runtime, Separation
from stemsep.audio.tags import Cover, Tags, read_tags, write_tags
from stemsep.cache import stem_cache
from stemsep.formats.stem.inspection import inspect_stem_file
from stemsep.formats.stem.levels import Levels
from stemsep.outputs.job import Job
from stemsep.pipeline.scheduler import Scheduler
from stemsep.progress import Monitor
from stemsep.settings.file import save_settings
from tests.formats.stem import test_stem_file as container
from tests.support import audio_files as files
from tests.support.command import stemsep
from tests.support.stem_files import raw_tracks, tracks_of


def export(source, *flags):
    outcome = stemsep(source, "--format", "stem", "-o", source.parent / "out", "--json", *flags)
    assert outcome.status == 0, outcome.err
    (result,) = outcome.results
    return Path(result["outputs"]["stem"]), result


@pytest.fixture
def song(tmp_path):
    return files.write(tmp_path / "song.flac", files.music(30_000))


@pytest.mark.parametrize(
    "flags", [[], ["-n", "htdemucs_6s"], ["-n", "htdemucs_ft", "--residual", "none"]]
)
def test_resampled_stems_add_up_to_the_master(tmp_path, flags):
    source = files.write_pcm(tmp_path / "a.wav", files.music(24_000, 48000), 48000, "PCM_24")
    path, result = export(source, "--codec", "alac", *flags)
    assert path == tmp_path / "out" / "a.stem.mp4"
    master, *stems = tracks_of(path, 22050)
    assert files.snr(master, sum(stems)) > 110
    expected = files.music(22050) * result["gain"]
    assert files.snr(expected[:, 500:-500], master[:, 500:-500]) > 70
    assert min(np.abs(stem).max() for stem in stems) > 1e-4


@container.needs_ffprobe
@pytest.mark.parametrize("codec", ["aac", "alac"])
def test_the_commands_files_pass_the_containers_checks(tmp_path, pass_through, reference, codec):
    source = files.write(tmp_path / f"{codec}.flac", container.TRACKS[0])
    write_tags(source, container.TAGS)
    names = ",".join(label.name for label in container.LABELS)
    colors = ",".join(label.color for label in container.LABELS)
    path, _ = export(source, "--codec", codec, "--stem-names", names, "--stem-colors", colors)
    container.test_mixxx_checklist(path)
    container.test_layout_is_the_reference_file_s(path, reference)
    container.test_ffprobe_sees_five_equal_tracks(path)


def test_guitar_and_piano_fold_into_other(song, pass_through):
    master, *stems = tracks_of(export(song, "--codec", "alac", "-n", "htdemucs_6s")[0], 30_000)
    shares = [np.vdot(stem, master) / np.vdot(master, master) for stem in stems]
    assert shares == pytest.approx([1 / 6, 1 / 6, 1 / 2, 1 / 6], abs=1e-3)


@pytest.mark.parametrize("codec", ["aac", "alac"])
def test_a_loud_track_gets_one_gain_and_does_not_clip(tmp_path, pass_through, codec):
    loud = np.clip(files.music(44100) * 9, -1.2, 1.2)
    path, result = export(
        files.write_pcm(tmp_path / "a.wav", loud, subtype="FLOAT"), "--codec", codec
    )
    assert 0.5 < result["gain"] < 1 / 1.2
    assert 0.7 < np.abs(raw_tracks(path)).max() <= 1
    levels = [np.vdot(track, loud) / np.vdot(loud, loud) for track in tracks_of(path, 44100)]
    assert np.array(levels) / result["gain"] == pytest.approx([1, *[0.25] * 4], rel=0.01)


def test_an_overshoot_that_was_not_foreseen_is_written_again(tmp_path, pass_through, monkeypatch):
    monkeypatch.setattr(Levels, "likely_aac_peak", Levels.peak)
    square = np.clip(files.music(44100) * 50, -0.999, 0.999)
    path, result = export(files.write(tmp_path / "a.wav", square))
    assert result["gain"] < 1
    assert np.abs(raw_tracks(path)).max() <= 1


def test_encoding_processes_write_the_same_file(song, pass_through, monkeypatch):
    path, _ = export(song)
    here = path.read_bytes()
    path.unlink()
    monkeypatch.setattr("stemsep.system.child_pool.HELPERS.is_used", True)
    assert export(song)[0].read_bytes() == here


def test_tags_and_cover_come_along(song, pass_through):
    tags = Tags(title="Tide", composer="M", bpm=99, key="Am", cover=Cover(files.PNG, "image/png"))
    write_tags(song, tags)
    path, result = export(song, "--analyze")
    assert (read_tags(path), result["gain"]) == (tags, 1)


def test_analyze_fills_what_is_missing_within_the_tempo_range(tmp_path, pass_through):
    time = np.arange(8 * 22050) / 22050
    beat = np.random.default_rng(0).standard_normal(len(time)) * np.exp(-60 * (time % 0.5)) / 8
    chord = sum(np.sin(2 * np.pi * pitch * time) for pitch in (110, 220, 261.63, 329.63)) / 16
    source = files.write_pcm(tmp_path / "a.wav", np.float32([beat + chord] * 2), 22050)
    tags = read_tags(export(source, "--analyze", "--tempo-range", "50-100", "--codec", "alac")[0])
    assert (tags.bpm, tags.key) == (60, "Am")


def test_new_names_reach_a_finished_file(song, pass_through):
    export(song)
    assert export(song)[1]["status"] == "skipped"
    flags = [
        "--stem-names",
        "Kick, Sub,Synths,Chœur",
        "--stem-colors",
        "ff0000,#00FF00,0000ff,123abc",
    ]
    labels = inspect_stem_file(export(song, *flags)[0]).labels
    assert [(each.name, each.color) for each in labels] == [
        *(("Kick", "#FF0000"), ("Sub", "#00FF00"), ("Synths", "#0000FF"), ("Chœur", "#123ABC"))
    ]


@pytest.mark.parametrize("format", ["stem", "wav"])
def test_a_stem_file_in_a_folder_is_not_separated_again(song, pass_through, format):
    (folder := song.parent / "bought").mkdir()
    own = export(song)[0].rename(folder / "renamed.M4A")
    pass_through.clear()
    (result,) = stemsep(folder, "--format", format, "-o", song.parent / "o", "--json").results
    assert (result["status"], result["outputs"]) == ("skipped", {"stem": str(own)})
    assert not pass_through


def test_stored_settings_for_other_formats_give_way(song, pass_through):
    save_settings({"two_stems": "vocals", "depth": "float32", "filename": "{title}/{stem}.{ext}"})
    assert export(song)[0] == song.parent / "out" / "song.stem.mp4"
    path, _ = export(song, "--filename", "{artist}/{title}.{ext}")
    assert path == song.parent / "out" / "Unknown artist" / "song.stem.mp4"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--codec alac", "add --format stem"),
        ("--format stem --two-stems vocals", "all four stems"),
        ("--format stem --float32", "float"),
        ("--format stem --stem-names a,b", "four names"),
        ("--format stem --stem-colors red,green,blue,pink", "#FF8800"),
        ("--format stem --tempo-range 140-70", "tempo range"),
        ("--format stem --tempo-range 140", "tempo range"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(song, pass_through, flags, message):
    outcome = stemsep(song, "-o", song.parent / "out", *flags.split())
    assert (outcome.status, message in outcome.err, pass_through) == (2, True, [])


@pytest.mark.trained
@pytest.mark.skipif("STEMSEP_TEST_SONG" not in os.environ, reason="STEMSEP_TEST_SONG names no song")
def test_a_real_songs_stems_add_up(tmp_path, trained_repo, monkeypatch):
    monkeypatch.delenv("STEMSEP_MODEL_DIR")
    jobs = {
        floor: Job(
            source=Path(os.environ["STEMSEP_TEST_SONG"]),
            folder=tmp_path,
            names={"stem": f"{codec}.stem.mp4"},
            separation=Separation(),
            output=Output(format="stem", codec=codec),
            keep_stems=True,
        )
        for codec, floor in (("aac", 30), ("alac", 70))
    }
    with Scheduler(Runtime(repo=trained_repo), print) as scheduler:
        for floor, job in jobs.items():
            with scheduler.admit() as slot:
                result = slot.run(job, Monitor())
            kept = stem_cache.read_manifest(stem_cache.kept_entry(slot.kept_as))
            frames = kept["frames"] * 44100 // kept["sample_rate"]
            master, *stems = tracks = tracks_of(result.outputs["stem"], frames)
            match, peak = files.snr(master, sum(stems)), np.abs(tracks).max()
            print(f"{job.output.codec}: {match:.1f} dB, gain {result.gain:.3f}, peak {peak:.3f}")
            assert match >= floor
            assert peak <= 1
