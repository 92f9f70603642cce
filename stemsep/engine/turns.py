"""Lets tracks take the network one at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition, Event

from stemsep.errors import raise_if_cancelled
from stemsep.system.locks import POLL


class Turns:
    def __init__(self) -> None:
        self._changed = Condition()
        self._waiting: list[float] = []
        self._is_taken = False

    @contextmanager
    def taking(self, place: float, cancel: Event | None) -> Iterator[None]:
        """Of the threads that wait, the one with the lowest `place` goes next."""
        with self._changed:
            self._waiting.append(place)
            try:
                while self._is_taken or place > min(self._waiting):
                    self._changed.wait(POLL)
                    raise_if_cancelled(cancel)
            finally:
                self._waiting.remove(place)
            self._is_taken = True
        try:
            yield
        finally:
            with self._changed:
                self._is_taken = False
                self._changed.notify_all()
