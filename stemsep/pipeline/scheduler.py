"""Decides which tracks may overlap, and on which device or cluster each is separated."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event, Lock
from typing import Literal, Self

from stemsep.cache import stem_cache
from stemsep.cache.separated import SeparatedStems
from stemsep.engine.engine import Engine
from stemsep.errors import STOPPING, BackendUnavailable, BadInput, Cancelled, raise_if_cancelled
from stemsep.formats import format_for
from stemsep.inputs.tracks import Track
from stemsep.outputs.claim import Claim, claim
from stemsep.outputs.job import Job, Result, WrittenFiles
from stemsep.pipeline import decoding
from stemsep.pipeline.devices import Devices
from stemsep.pipeline.plan import Step, plan_track
from stemsep.pipeline.separation import (
    Separating,
    has_own_stems,
    kept_name,
    needed_networks,
    separated,
)
from stemsep.pipeline.track import ClaimedFiles, process_track
from stemsep.progress import Monitor
from stemsep.settings.options import Runtime, Settings
from stemsep.system.allocator import return_freed_memory
from stemsep.system.child_pool import HELPERS
from stemsep.system.disks import Drives
from stemsep.system.locks import POLL, holding
from stemsep.system.processes import usable_cores

log = logging.getLogger(__name__)

# For each device: so many tracks are read or wait for the network, since a fast GPU is through with
# a track sooner than a decoder is. One is in the network, and the others are being encoded.
MAX_AHEAD = 2 if HELPERS.is_used else 1
MAX_TRACKS = MAX_AHEAD + 1 + max(1, usable_cores() // 3)
MAX_SECONDS = 3600  # of audio in the store, 6 GB, beyond which no further track starts

Phase = Literal["claiming", "decoding", "separating", "writing"]


class Scheduler:
    """Keeps the models and their workers loaded until it is closed. Threads may share it.

    With `read_ahead`, the next tracks are decoded while one is in the network. Without it, the
    next is chosen only once the network is free, so the order may change until then.
    """

    def __init__(
        self,
        runtime: Runtime,
        notify: Callable[[str], None],
        *,
        read_ahead: bool = True,
        drives: Drives | None = None,
    ) -> None:
        self._notify, self.read_ahead = notify, read_ahead
        self.drives = drives or Drives()
        self.devices = Devices(runtime, self.notify)
        self.slots: list[Slot] = []
        self.planning = Lock()
        self._unpaused = Event()
        self._unpaused.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.devices.close()

    def notify(self, message: str) -> None:
        log.info("%s", message)
        self._notify(message)

    @property
    def engine(self) -> Engine:
        """This machine's first device that works. All of them share its `models`."""
        return self.devices.engines[0]

    def start_networks(self, jobs: Sequence[Job]) -> None:
        """Have the back ends load while a plan's first tracks are still being looked at."""
        engines = () if self.devices.cluster else self.devices.engines
        for engine, job in zip(engines, (job for job in jobs if job.needs_model), strict=False):
            model = engine.models.load(job.separation.model, Monitor())
            engine.chain.start(needed_networks(job, model))

    def set_paused(self, paused: bool) -> None:
        """A track stops where it is, and goes on from there. Files being written are finished."""
        self._unpaused.clear() if paused else self._unpaused.set()

    def wait_while_paused(self, cancel: Event | None) -> None:
        while not self._unpaused.wait(POLL):
            raise_if_cancelled(cancel)

    def has_room(self, *, needs_network: bool = True) -> bool:
        """Whether a further track may start. One whose stems are kept may do so during a pause."""
        slots = self.slots.copy()
        if needs_network and not self._unpaused.is_set():
            return False
        if not self.read_ahead and any(slot.phase == "claiming" for slot in slots):
            return False  # that track may yet meet something that halts the queue
        if cluster := self.devices.cluster:
            return cluster.has_room(len(slots))
        if sum(slot.seconds for slot in slots) >= MAX_SECONDS * len(self.devices.engines):
            return False
        waiting, count = min(map(self._load, self.devices.engines))
        # A first track is read alone, or another might overtake it on the way to a slow network.
        ahead = MAX_AHEAD if self.read_ahead and count > waiting else 1
        return count < MAX_TRACKS and not (needs_network and waiting >= ahead)

    def admit(self, on_change: Callable[[], object] = lambda: None) -> "Slot":
        """A slot on the least busy device. `on_change` is called whenever it may have made room."""
        self.slots.append(slot := Slot(self, min(self.devices.engines, key=self._load), on_change))
        return slot

    def _load(self, engine: Engine) -> tuple[int, int]:
        """How many tracks wait for this device's network, and how many the device has."""
        phases = [slot.phase for slot in self.slots.copy() if slot.engine is engine]
        past_waiting = ("separating", "writing") if self.read_ahead else ("writing",)
        return sum(phase not in past_waiting for phase in phases), len(phases)


class Slot:
    """One track's place among those under way, and its `Station` on this machine."""

    def __init__(
        self, scheduler: Scheduler, engine: Engine, on_change: Callable[[], object]
    ) -> None:
        self._scheduler, self.engine, self._on_change = scheduler, engine, on_change
        self.phase: Phase = "claiming"
        self._admitted = time.perf_counter()
        self.seconds = 0.0  # of audio in the store
        self.job: Job | None = None
        self.kept_as: str | None = None  # the stems' name in the stem cache, if they stay there
        self.on_playable: Callable[[str], object] = lambda name: None  # gets `kept_as`
        self.check_more: Callable[[], None] = lambda: None  # raises to stop the track

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def model_folder(self) -> Path | None:
        return self.engine.models.repo

    def release(self) -> None:
        self._scheduler.slots.remove(self)
        self._on_change()

    def plan(self, track: Track, settings: Settings, monitor: Monitor, *, force: bool) -> Step:
        """Name a track's files now, avoiding the names of the other tracks under way."""
        with self._explaining_failure(track.path, settings.out):
            if track.problem:  # a typing error downloads no model
                raise BadInput(track.problem)
            model = self.engine.models.load(settings.separation.model, monitor)
            with holding(self._scheduler.planning, monitor.cancel):
                under_way = [slot.job for slot in self._scheduler.slots.copy() if slot.job]
                step = plan_track(track, settings, model, under_way, monitor, force=force)
                self.job = step if isinstance(step, Job) else None
            return step

    def run(self, job: Job, monitor: Monitor) -> Result:
        """`process_track`, timed and logged. Raises StemsepError or Cancelled."""
        self.job, started = job, time.monotonic()
        helpers = HELPERS if job.names and format_for(job.output).uses_ffmpeg else nullcontext()
        try:
            with self._explaining_failure(job.source, job.folder), helpers:
                HELPERS.prepare(decoding.__name__)
                result = process_track(job, self, monitor)
        finally:
            return_freed_memory()
        log.info("%s: %s on %s", job.source, result.status, result.backends)
        seconds = time.monotonic() - started
        return replace(result, seconds=seconds) if result.status == "done" else result

    @contextmanager
    def claim(self, job: Job, monitor: Monitor) -> Iterator[Claim]:
        self.check_folders()
        with claim(job, monitor.cancel) as files:
            if not files.finished:
                if job.keep_stems:
                    model = self.engine.models.load(job.separation.model, monitor)
                    name = kept_name(job, files.source, model)
                    # The cache holds only what the model gave, at its full depth.
                    if job.needs_model or stem_cache.is_finished(stem_cache.kept_entry(name)):
                        self.kept_as = name
                self._enter("decoding")
            yield files

    def send_to_cluster(
        self, job: Job, files: ClaimedFiles, monitor: Monitor
    ) -> WrittenFiles | None:
        cluster = self._scheduler.devices.cluster
        if cluster is None or job.reuse or has_own_stems(job):
            return None
        if self.kept_as and stem_cache.is_finished(stem_cache.kept_entry(self.kept_as)):
            return None
        if not cluster.takes(job):
            self._scheduler.notify(f"{job.source} is too large to travel, so it is separated here.")
            return None
        identity = self.engine.models.load(job.separation.model, monitor).identity
        written, contents = cluster.process(job, identity, monitor)
        self.check_folders()
        for stem, path in files.temporary_paths().items():
            path.write_bytes(contents[stem])
        return written

    @contextmanager
    def separate(self, job: Job, monitor: Monitor) -> Iterator[SeparatedStems]:
        devices = self._scheduler.devices
        with ExitStack() as stack:
            if devices.cluster:  # its bound on the tracks under way is far above this machine's
                stack.enter_context(holding(devices.beside_cluster, monitor.cancel))
            stems = None
            while stems is None:
                try:
                    stems = stack.enter_context(self._separated(job, monitor))
                except BackendUnavailable as error:
                    if not devices.drop(self.engine, str(error)):
                        raise
                    self.engine = devices.engines[0]
                    self._enter("decoding")
            devices.drop_if_fallen_back(self.engine)
            self._enter("writing", stems.seconds)
            yield stems

    def check_folders(self) -> None:
        self.check_more()
        if self.job:
            self._scheduler.drives.check(self.job.folder)

    def _separated(self, job: Job, monitor: Monitor) -> AbstractContextManager[SeparatedStems]:
        def between_blocks() -> None:
            self.check_more()
            self._scheduler.wait_while_paused(monitor.cancel)

        how = Separating(
            self.engine,
            monitor,
            self.kept_as,
            on_turn=partial(self._enter, "separating"),
            between_blocks=between_blocks,
            place=self._admitted,
            is_alone=len(self._scheduler.slots) == 1 or not self._scheduler.read_ahead,
        )
        return separated(job, how)

    def _enter(self, phase: Phase, seconds: float = 0.0) -> None:
        self.phase, self.seconds = phase, seconds
        if self.kept_as and phase != "decoding":
            self.on_playable(self.kept_as)
        self._on_change()

    @contextmanager
    def _explaining_failure(self, source: Path, folder: Path) -> Iterator[None]:
        """Blames an unplugged drive, which otherwise looks like a missing file."""
        drives = self._scheduler.drives
        try:
            drives.remember([folder, source.parent])
            yield
        except Cancelled:
            raise
        except Exception as error:
            log.info("%s failed", source, exc_info=True)  # the caller tells the user
            if not isinstance(error, STOPPING):
                drives.check(folder)
                drives.check(source.parent)
            raise
