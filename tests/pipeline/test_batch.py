import errno
import os
import pickle
import shutil
from dataclasses import replace
from pathlib import Path
from threading import Event

import pytest
import wakepy

from stemsep.app.session import Session
from stemsep.audio.encode import pcm
from stemsep.cache.stems import StoreEntry
from stemsep.errors import Cancelled, DiskError
from stemsep.formats import audio_files as export
from stemsep.outputs.sizes import estimate_plan
from stemsep.pipeline import scheduler as limits
from stemsep.pipeline.batch import Listener
from stemsep.settings.options import Runtime
from stemsep.system import disks
from stemsep.system.paths import cache_dir
from tests.support.pipeline import run_batch
from tests.support.tracks import contents, statuses, track

WAIT = 120  # seconds, for what must happen


@pytest.fixture(autouse=True)
def library(own_working_folder):
    return [track(f"m/{number}.wav", number) for number in range(5)]


def entries_in_store():
    """One listing, since entries come and go meanwhile."""
    return sum(not path.suffix for path in (cache_dir() / "stems/working").iterdir())


def fail_on(monkeypatch, folder, error):
    write_file = export.AudioFiles.write_file

    def failing(format, path, *rest):
        write_file(format, path, *rest)
        if path.parent.name == folder:
            raise error

    monkeypatch.setattr(export.AudioFiles, "write_file", failing)


def test_what_a_killed_run_left_in_the_store_goes_even_with_nothing_to_do(run, steps_for):
    run("m/0.wav")
    left = cache_dir() / "stems/working" / ("0" * 32)
    left.mkdir()
    with Session(Runtime(device="cpu"), print) as session:
        results = list(session.run(steps_for("m/0.wav"), Listener()))
    assert (statuses(results), left.exists()) == (["skipped"], False)


def test_a_job_is_plain_data(run_job, steps_for):
    (job,) = pickle.loads(pickle.dumps(steps_for("m/0.wav")))
    assert run_job(job).status == "done"


def test_tracks_overlap_in_their_order_and_within_the_bound(
    scheduler, steps_for, library, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_AHEAD", 1)  # on any machine
    turns, entries, third_read = [], [], Event()

    def progress(job, now):
        entries.append(entries_in_store())
        if now.stage == "separate" and not now.done:
            turns.append(job.source)
        if job.source == library[2]:
            third_read.set()
        if job.source == library[0] and now.stage == "write":
            assert third_read.wait(WAIT)

    results = run_batch(steps_for("m"), scheduler, Listener(progress=progress))
    assert statuses(results) == ["done"] * 5
    assert turns == [result.input for result in results] == library
    assert 2 <= max(entries) <= limits.MAX_TRACKS


def test_long_mixes_take_the_store_one_at_a_time(scheduler, steps_for, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.1)
    entries = set()
    listener = Listener(progress=lambda *_: entries.add(entries_in_store()))
    run_batch(steps_for("m"), scheduler, listener)
    assert entries == {1}


@pytest.mark.parametrize("error", [PermissionError(errno.EACCES, "Denied"), ZeroDivisionError()])
def test_one_track_fails_alone(run, pass_through, monkeypatch, error):
    fail_on(monkeypatch, "1", error)
    assert statuses(run("m")) == ["done", "failed", "done", "done", "done"]
    assert len(contents("out")) == 16


def test_a_full_disk_stops_the_run_and_the_next_goes_on(run, pass_through, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(DiskError, match="No space left; make room"):
        fail_on(patch, "1", OSError(errno.ENOSPC, "No space left"))
        patch.setattr(limits, "MAX_TRACKS", 1)
        run("m")
    assert {Path(name).parent.name for name in contents("out")} == {"0"}
    assert statuses(run("m")) == ["skipped", "done", "done", "done", "done"]


def test_an_aiff_that_is_too_long_is_refused_before_the_network_runs(run, engine, monkeypatch):
    monkeypatch.setattr(pcm, "AIFF_LIMIT", 1000)
    monkeypatch.setattr(engine, "separate", None)
    assert "an AIFF file ends at 2 GB" in run("m/0.wav", format="aiff")[0].error


def test_a_full_cache_is_not_blamed_on_the_output(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    monkeypatch.setattr(StoreEntry, "fill", full)
    with pytest.raises(DiskError) as caught:
        run("m")
    assert f"Cannot write to {cache_dir()}: No space left" in str(caught.value)


@pytest.mark.parametrize("folder", ["out", "m"])
def test_an_unplugged_drive_stops_the_run(scheduler, steps_for, monkeypatch, folder):
    Path("out").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: path.name in ("", "out", "m"))
    monkeypatch.setattr(scheduler, "drives", disks.Drives())

    def unplug(job, now):
        if job.source.name == "1.wav" and now.stage == "separate" and Path(folder).exists():
            Path(folder).rename("away")

    monkeypatch.setattr(limits, "MAX_TRACKS", 1)
    with pytest.raises(DiskError, match=f"The drive of {folder} is gone"):
        run_batch(steps_for("m"), scheduler, Listener(progress=unplug))
    assert not Path(folder).exists()


def test_a_tracks_folder_is_made_only_to_be_written(scheduler, steps_for, pass_through):
    """So the output folder may be moved or deleted meanwhile, and a kill leaves nothing in it."""
    early = []

    def look(job, now):
        if now.stage != "write":
            early.append(job.outputs["bass"].parent.exists())

    assert statuses(run_batch(steps_for("m"), scheduler, Listener(progress=look))) == ["done"] * 5
    assert early and not any(early)


def test_cancelling_reports_what_finished_and_leaves_nothing_else(scheduler, steps_for):
    cancel, results = Event(), []

    def hold_the_last(job, now):
        if job.source.name == "4.wav" and cancel.wait(WAIT):
            raise Cancelled

    listener = Listener(lambda each: (results.append(each), cancel.set()), hold_the_last, cancel)
    with pytest.raises(Cancelled):
        run_batch(steps_for("m"), scheduler, listener)
    assert len(contents("out")) == 4 * len(results) < 20
    assert list(cache_dir().rglob("*.f32")) == []


@pytest.mark.parametrize("choices", [{}, {"depth": "float32", "two_stems": "bass"}])
def test_the_estimated_size_is_close(steps_for, run, pass_through, choices):
    shutil.copy(track("long.flac", frames=60000), "m")
    estimate = estimate_plan(steps_for("m", **choices), Path("out")).size
    run("m", **choices)
    assert estimate == pytest.approx(sum(map(len, contents("out").values())), rel=0.05)


def test_the_machine_is_kept_awake_during_a_batch(scheduler, steps_for, monkeypatch):
    monkeypatch.setattr("stemsep.system.awake.DELAY", 0)
    asked, running = Event(), wakepy.keep.running
    monkeypatch.setattr(wakepy.keep, "running", lambda **how: asked.set() or running(**how))
    run_batch(steps_for("m"), scheduler, Listener(result=lambda _: asked.wait(WAIT)))
    assert asked.is_set()


def test_a_machine_that_cannot_be_kept_awake_says_nothing(run, monkeypatch, capfd, recwarn):
    monkeypatch.setattr("stemsep.system.awake.DELAY", 0)
    monkeypatch.setitem(os.environ, "WAKEPY_FORCE_FAILURE", "1")
    assert statuses(run("m")) == ["done"] * 5
    assert (capfd.readouterr().err, list(recwarn)) == ("", [])


def test_a_job_without_files_is_held_to_no_formats_length(run_job, steps_for, monkeypatch):
    monkeypatch.setattr(pcm, "AIFF_LIMIT", 1000)
    (job,) = steps_for("m/0.wav", format="aiff")
    assert run_job(replace(job, names={})).status == "done"
