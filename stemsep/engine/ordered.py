"""Runs work on threads, and gives the results back in order."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from threading import Event
from typing import TypeVar

from stemsep.errors import raise_if_cancelled
from stemsep.system.locks import POLL

Result = TypeVar("Result")


def in_order(
    tasks: Iterator[Callable[[], Result]],
    pool: Executor,
    width: Callable[[], int],
    cancel: Event | None,
) -> Iterator[Result]:
    """Keep `width()` tasks running and one waiting, so that a slow consumer starves nothing."""
    started: deque[Future[Result]] = deque()
    while True:
        raise_if_cancelled(cancel)
        running = [future for future in started if not future.done()]
        has_room = len(running) <= width() and len(started) <= 2 * width()
        if has_room and (task := next(tasks, None)):
            started.append(pool.submit(task))
        elif not started:
            return
        elif started[0].done():
            yield started.popleft().result()
        else:
            wait(running, POLL, FIRST_COMPLETED)
