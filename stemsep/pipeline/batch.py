"""Starts tracks on threads as the scheduler finds room for them."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Generic, TypeVar

from stemsep.errors import STOPPING, Cancelled, StemsepError, raise_if_cancelled
from stemsep.outputs.job import Job, Result
from stemsep.pipeline.plan import Step
from stemsep.pipeline.scheduler import Scheduler, Slot
from stemsep.progress import Monitor, Progress
from stemsep.system.awake import keep_awake
from stemsep.system.child_pool import HELPERS
from stemsep.system.locks import POLL

MAX_THREADS = 4096  # the scheduler admits far fewer, and a thread starts only when it is needed

Outcome = TypeVar("Outcome")


class Feeder(Generic[Outcome]):
    """Starts the tracks of one batch or queue. Its owner keeps their order, and calls `advance`.

    `next_work` is told whether the network is free, and gives the work for the next track that can
    go, or None. `wake` is called from any thread whenever `advance` is worth calling again.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        next_work: Callable[[bool], Callable[[Slot], Outcome] | None],
        wake: Callable[[], object],
    ) -> None:
        self._scheduler, self._next_work, self._wake = scheduler, next_work, wake
        self._pool = ThreadPoolExecutor(MAX_THREADS, "track")
        self.started: deque[Future[Outcome]] = deque()  # the owner removes those that it has seen

    def advance(self) -> None:
        while self._scheduler.has_room(needs_network=False):
            if (work := self._next_work(self._scheduler.has_room())) is None:
                return
            slot = self._scheduler.admit(self._wake)
            self.started.append(future := self._pool.submit(work, slot))
            future.add_done_callback(partial(_release, slot))

    def close(self) -> None:
        """Wait for the tracks under way."""
        self._pool.shutdown()


def _release(slot: Slot, _: object) -> None:
    slot.release()


@dataclass(frozen=True)
class Listener:
    """`result` is called in the plan's order, by the caller's thread; `progress` by any thread."""

    result: Callable[[Result], None] = lambda result: None
    progress: Callable[[Job, Progress], object] = lambda job, progress: None
    cancel: Event | None = None


def batch_results(
    steps: Sequence[Step], scheduler: Scheduler, listener: Listener
) -> Generator[Result, None, None]:
    """Run a plan, and give one result for each step. A bad track fails alone.

    Raises one of STOPPING, or Cancelled, once every track that did finish has been reported.
    Closing the generator cancels the tracks under way.
    """
    waiting = deque(step for step in steps if isinstance(step, Job))
    scheduler.drives.remember(each for job in waiting for each in (job.folder, job.source.parent))
    stop, changed = Event(), Event()

    def next_work(network_is_free: bool) -> Callable[[Slot], Result] | None:
        must_stop = any(future.done() and future.exception() for future in feeder.started)
        if must_stop or not (waiting and network_is_free):
            return None
        job = waiting.popleft()
        return partial(_run_alone, job, Monitor(partial(listener.progress, job), stop))

    def next_result() -> Result:
        while True:
            raise_if_cancelled(listener.cancel)
            changed.clear()
            feeder.advance()
            if feeder.started and feeder.started[0].done():
                return feeder.started.popleft().result()
            changed.wait(POLL)

    feeder: Feeder[Result] = Feeder(scheduler, next_work, changed.set)
    helpers = HELPERS if len(waiting) > 1 else nullcontext()  # they stay from track to track
    try:
        with keep_awake() if len(waiting) > 1 else nullcontext(), helpers, closing(feeder):
            try:
                for step in steps:
                    listener.result(result := step if isinstance(step, Result) else next_result())
                    yield result
            finally:
                stop.set()
    except (*STOPPING, Cancelled, KeyboardInterrupt):
        for future in feeder.started:
            if not future.exception():
                listener.result(future.result())
                yield future.result()
        raise


def _run_alone(job: Job, monitor: Monitor, slot: Slot) -> Result:
    return failing_alone(job.source, partial(slot.run, job, monitor))


def failing_alone(source: Path, work: Callable[[], Result]) -> Result:
    """Turns a failure that concerns only this track into its result."""
    started = time.monotonic()
    try:
        return work()
    except (*STOPPING, Cancelled):
        raise
    except StemsepError as error:
        message = str(error)
    except Exception as error:  # a fault of ours, met in one file, must not cost the night
        message = f"{source} met an unexpected error, which is worth reporting: {error!r}."
    seconds = time.monotonic() - started
    return Result(input=source, status="failed", error=message, seconds=seconds)
