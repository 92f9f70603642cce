"""Runs a plan, with the next track decoding and the last ones encoding while the network runs."""

import ctypes
import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from threading import Event

from stemsep.engine.engine import Engine
from stemsep.errors import (
    BackendUnavailable,
    Cancelled,
    DiskError,
    ModelUnavailable,
    StemsepError,
    raise_if_cancelled,
)
from stemsep.jobs.disks import Drives, write_errors
from stemsep.jobs.job import Job, Result
from stemsep.jobs.plan import Step
from stemsep.jobs.run import run_job
from stemsep.progress import Progress, Watcher
from stemsep.store.stems import sweep_entries
from stemsep.system.awake import keep_awake
from stemsep.system.locks import POLL
from stemsep.system.paths import cache_dir
from stemsep.system.processes import usable_cores
from stemsep.system.staging import sweep

# One track waits for the network and one is in it. The others are being encoded.
MAX_TRACKS = 2 + max(1, usable_cores() // 3)
MAX_SECONDS = 3600  # of audio in the store, 6 GB, beyond which no further track starts
# Every later track would meet these too.
STOPPING = (
    BackendUnavailable,
    DiskError,
    ModelUnavailable,
)


@dataclass(frozen=True)
class Listener:
    """`result` is called in the plan's order, by the caller's thread; `progress` by any thread."""

    result: Callable[[Result], None] = lambda result: None
    progress: Callable[[Job, Progress], None] = lambda job, progress: None
    cancel: Event | None = None


@dataclass
class _Flight:
    job: Job
    future: Future[Result] = field(default_factory=Future)
    has_had_turn: bool = False
    seconds: float = 0.0


def run_batch(steps: Sequence[Step], engine: Engine, listener: Listener) -> list[Result]:
    """One result for each step; a bad track fails alone.

    Raises one of STOPPING, or Cancelled, once every track that did finish has been reported.
    """
    sweep()
    with write_errors(cache_dir()):
        sweep_entries()
    jobs = [step for step in steps if isinstance(step, Job)]
    with keep_awake() if len(jobs) > 1 else nullcontext():
        return _Batch(jobs, engine, listener).run(steps)


class _Batch:
    def __init__(self, jobs: Sequence[Job], engine: Engine, listener: Listener) -> None:
        self._engine, self._listener = engine, listener
        self._drives = Drives(jobs)
        self._waiting = deque(jobs)
        self._flights: deque[_Flight] = deque()  # started, and not yet reported
        self._running: list[_Flight] = []
        self._stop, self._changed = Event(), Event()

    def run(self, steps: Sequence[Step]) -> list[Result]:
        results = []
        try:
            with ThreadPoolExecutor(MAX_TRACKS, "track") as pool:
                try:
                    for step in steps:
                        results.append(step if isinstance(step, Result) else self._next(pool))
                        self._listener.result(results[-1])
                finally:
                    self._stop.set()
        except (*STOPPING, Cancelled, KeyboardInterrupt):
            for flight in self._flights:
                if flight.future.done() and not flight.future.exception():
                    self._listener.result(flight.future.result())
            raise
        return results

    def _next(self, pool: ThreadPoolExecutor) -> Result:
        while True:
            raise_if_cancelled(self._listener.cancel)
            self._changed.clear()
            if self._waiting and self._has_room():
                flight = _Flight(self._waiting.popleft())
                flight.future = pool.submit(self._run, flight)
                flight.future.add_done_callback(lambda _: self._changed.set())
                self._flights.append(flight)
                self._running.append(flight)
            if self._flights[0].future.done():
                _return_freed_memory()
                return self._flights.popleft().future.result()
            self._changed.wait(POLL)

    def _has_room(self) -> bool:
        """Only one track is ever ahead of the network, which keeps them in order, and few."""
        self._running = [
            each for each in self._running if not each.future.done() or each.future.exception()
        ]
        return (
            len(self._running) < MAX_TRACKS
            and all(each.has_had_turn and not each.future.done() for each in self._running)
            and sum(each.seconds for each in self._running) < MAX_SECONDS
        )

    def _run(self, flight: _Flight) -> Result:
        job, started = flight.job, time.monotonic()

        def follow(progress: Progress) -> None:
            if progress.stage == "separate" and not flight.has_had_turn:
                flight.seconds, flight.has_had_turn = progress.total, True
                self._changed.set()
            if progress.stage == "write" and not progress.done:
                self._drives.check(job.folder)
            self._listener.progress(job, progress)

        try:
            self._drives.check(job.folder)
            return run_job(job, self._engine, Watcher(follow, self._stop))
        except (*STOPPING, Cancelled):
            raise
        except StemsepError as error:
            message = str(error)
        except Exception as error:  # a fault of ours, met in one file, must not cost the night
            message = f"{job.source} met an unexpected error, which is worth reporting: {error!r}."
        for folder in (job.folder, job.source.parent):
            self._drives.check(folder)
        seconds = time.monotonic() - started
        return Result(input=job.source, status="failed", error=message, seconds=seconds)


def _return_freed_memory() -> None:
    """glibc keeps what each track's threads have freed, which adds up over a night."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
