"""Fixtures that plan and run tracks in this process, on the tiny models."""

from pathlib import Path

import pytest

from stemsep.inputs.tracks import find_tracks
from stemsep.pipeline.batch import Listener, batch_results
from stemsep.pipeline.plan import plan
from stemsep.pipeline.scheduler import Scheduler
from stemsep.progress import Monitor
from stemsep.settings.file import load_settings
from stemsep.settings.options import Runtime


def run_batch(steps, scheduler, listener):
    return list(batch_results(steps, scheduler, listener))


@pytest.fixture(scope="module")
def scheduler(tiny_repo):
    with Scheduler(Runtime(device="cpu", repo=tiny_repo), print) as scheduler:
        yield scheduler


@pytest.fixture
def engine(scheduler):
    return scheduler.engine


@pytest.fixture
def run_job(scheduler):
    def run_job(job, progress=None):
        with scheduler.admit() as slot:
            return slot.run(job, Monitor(progress))

    return run_job


@pytest.fixture
def steps_for(engine):
    def steps_for(*paths, force=False, **choices):
        settings = load_settings({"out": "out"} | choices)
        tracks = find_tracks([*map(Path, paths)], settings.out)
        return plan(tracks, settings, engine.models, Monitor(), force=force)

    return steps_for


@pytest.fixture
def run(scheduler, steps_for):
    return lambda *paths, **choices: run_batch(steps_for(*paths, **choices), scheduler, Listener())


@pytest.fixture
def trash(tmp_path, monkeypatch):
    """A folder that stands in for the system's trash."""
    folder = tmp_path / "trash"
    folder.mkdir()

    def send(path):
        path.rename(folder / f"{len(list(folder.iterdir()))} {path.name}")

    monkeypatch.setattr("send2trash.send2trash", send)
    return folder
