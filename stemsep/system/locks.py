"""Waiting for a lock in a way that can be cancelled."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event
from typing import Protocol

from stemsep.errors import raise_if_cancelled

POLL = 0.1  # seconds between two looks at a cancel event


class Lock(Protocol):
    """A thread's lock or a file's."""

    def acquire(self, *, timeout: float) -> object: ...

    def release(self) -> None: ...


@contextmanager
def holding(lock: Lock, cancel: Event | None) -> Iterator[None]:
    while True:
        with suppress(TimeoutError):  # a file's lock raises where a thread's gives False
            if lock.acquire(timeout=POLL):
                break
        raise_if_cancelled(cancel)
    try:
        yield
    finally:
        lock.release()
