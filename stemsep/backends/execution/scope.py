"""Ends everything that was started for one purpose, from any thread."""

import threading
from collections.abc import Callable
from typing import Self

from stemsep.errors import Cancelled


class Scope:
    def __init__(self, cancel: threading.Event | None = None) -> None:
        self.cancel = cancel or threading.Event()  # waits in this scope watch it
        self._owns_cancel = cancel is None
        self._closers: list[Callable[[], None]] | None = []
        self._lock = threading.Lock()

    def add(self, close: Callable[[], None]) -> None:
        with self._lock:
            if self._closers is not None:
                self._closers.append(close)
                return
        close()
        raise Cancelled

    def close(self) -> None:
        if self._owns_cancel:
            self.cancel.set()
        with self._lock:
            closers, self._closers = self._closers or [], None
        for close in closers:
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
