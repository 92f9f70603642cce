"""Lets tracks take the network, or the cores, in their order."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock

from stemsep.errors import raise_if_cancelled
from stemsep.system.locks import POLL


class Turns:
    def __init__(self, at_once: int = 1) -> None:
        self._free, self._lock = at_once, Lock()
        self._waiting: dict[Event, float] = {}

    @contextmanager
    def taking(self, place: float, cancel: Event | None) -> Iterator[None]:
        """Of the threads that wait, the first with the lowest `place` goes next."""
        turn = Event()
        try:
            with self._lock:
                self._waiting[turn] = place
                self._hand_out()
            while not turn.wait(POLL):
                raise_if_cancelled(cancel)
            raise_if_cancelled(cancel)
            yield
        finally:
            with self._lock:
                self._waiting.pop(turn, None)
                self._free += turn.is_set()
                self._hand_out()

    def _hand_out(self) -> None:
        while self._free and self._waiting:
            turn = min(self._waiting, key=self._waiting.__getitem__)
            del self._waiting[turn]
            self._free -= 1
            turn.set()
