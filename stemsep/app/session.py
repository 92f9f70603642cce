"""A session: the loaded model and its workers, and every way of giving them tracks."""

from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from threading import Event
from typing import Self

from stemsep.backends.chain import ChainStatus
from stemsep.cache.stems import sweep_entries
from stemsep.inputs.tracks import Track, find_tracks
from stemsep.outputs.job import Job, Result
from stemsep.outputs.sizes import Estimate, estimate_plan
from stemsep.pipeline.batch import Listener, batch_results
from stemsep.pipeline.plan import Step, dry_run, plan
from stemsep.pipeline.scheduler import Scheduler
from stemsep.progress import Monitor
from stemsep.settings.options import Runtime, Separation, Settings
from stemsep.system import staging
from stemsep.system.allocator import spare_memory_on_few_cores
from stemsep.system.disks import Drives, size_text, write_errors
from stemsep.system.paths import cache_dir

__all__ = [
    "ChainStatus",
    "Drives",
    "Estimate",
    "Listener",
    "Step",
    "Track",
    "find_tracks",
    "size_text",
    "spare_memory_on_few_cores",
]


class Session:
    """Keeps the models and their workers loaded until it is closed. Threads may share it.

    A batch is `plan` and then `run`. A queue whose order may change is an `app.queue.Queue`.
    """

    def __init__(
        self,
        runtime: Runtime,
        notify: Callable[[str], None],
        *,
        read_ahead: bool = True,
        drives: Drives | None = None,
    ) -> None:
        self.scheduler = Scheduler(runtime, notify, read_ahead=read_ahead, drives=drives)
        self.notify = self.scheduler.notify
        self._models = self.scheduler.engine.models

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.scheduler.close()

    @property
    def status(self) -> ChainStatus:
        """The back end in use, and any compile that is under way."""
        return self.scheduler.devices.status

    def set_paused(self, paused: bool) -> None:
        """Pause or resume tracks where they are. Files being written are finished."""
        self.scheduler.set_paused(paused)

    def load_model(self, name: str, monitor: Monitor) -> tuple[str, ...]:
        """Download the model if need be, and give the names of its stems."""
        return self._models.load(name, monitor).stems

    def warm_up(self, model: str) -> None:
        """Start the back ends for a loaded model in the background, and with them any compile."""
        self.scheduler.devices.warm_up(self._models.load(model, Monitor()))

    def start_networks(self, jobs: Sequence[Job]) -> None:
        """Start in the background what a plan's first jobs will need, ahead of `run`."""
        self.scheduler.start_networks(jobs)

    def plan(
        self, tracks: Sequence[Track], settings: Settings, monitor: Monitor, *, force: bool = False
    ) -> list[Step]:
        """For each track, the job to run, or its result if that is known already."""
        return plan(tracks, settings, self._models, monitor, force=force)

    def dry_run(self, steps: Sequence[Step], cancel: Event | None = None) -> list[Step]:
        """The plan, with a result in place of each job that would be skipped or refused."""
        return dry_run(steps, cancel)

    def run(self, steps: Sequence[Step], listener: Listener) -> Generator[Result, None, None]:
        """Run a plan, several tracks at a time, and give each result in order.

        A bad track fails alone. What would fail every later track too is raised, after the results
        of those that did finish. Closing the generator cancels the tracks under way.
        """
        sweep()
        yield from batch_results(steps, self.scheduler, listener)

    def run_now(
        self, track: Track, settings: Settings, monitor: Monitor, *, force: bool = False
    ) -> Result:
        """Plan and run one track on the caller's thread. Raises StemsepError or Cancelled."""
        with self.scheduler.admit() as slot:
            step = slot.plan(track, settings, monitor, force=force)
            return slot.run(step, monitor) if isinstance(step, Job) else step

    def separate_for_listening(self, source: Path, separation: Separation, monitor: Monitor) -> str:
        """Put a track's stems into the cache, and return their entry's name. No file is written."""
        job = Job(
            source=source,
            folder=source.parent,
            names={},
            separation=separation,
            weights=self._models.load(separation.model, monitor).identity,
            keep_stems=True,
        )
        with self.scheduler.admit() as slot:
            slot.run(job, monitor)
        assert slot.kept_as
        return slot.kept_as

    def estimate(
        self, steps: Sequence[Step], folder: Path, cancel: Event | None = None
    ) -> Estimate:
        """Roughly, the room in its folder and the work that a plan will take."""
        return estimate_plan(steps, folder, cancel)


def sweep() -> None:
    """Remove what runs that were killed have left."""
    staging.sweep()
    with write_errors(cache_dir()):
        sweep_entries()
