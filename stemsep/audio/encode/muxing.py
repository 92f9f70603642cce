"""FFmpeg's muxers, on a disk that may fill up."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, Self

import av

BITEXACT = {"fflags": "+bitexact"}


class Muxer:
    """A failed write raises its OSError, once.

    FFmpeg writes on after a failure, and PyAV would print each further one as a traceback, or
    raise an error of its own that has lost the cause. So they are not told.
    """

    def __init__(self, file: BinaryIO, format: str, **options: str) -> None:
        self._sink = _Sink(file)
        self.container = av.open(self._sink, "w", format, container_options=BITEXACT | options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.container.close()
        if failure is None:
            self._sink.check()

    def mux(self, packets: Iterable[av.Packet[Any]]) -> None:
        for packet in packets:
            self.container.mux(packet)
            self._sink.check()


class _Sink:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None

    def write(self, data: bytes) -> int:
        self._attempt(self._file.write, data)
        return len(data)

    def seek(self, offset: int, whence: int) -> int:
        """FFmpeg's muxers only seek from the start."""
        self._attempt(self._file.seek, offset, whence)
        return offset

    def tell(self) -> int:
        return self._file.tell()

    def check(self) -> None:
        if self._error:
            raise self._error

    def _attempt(self, action: Callable[..., int], *arguments: object) -> None:
        try:
            if not self._error:
                action(*arguments)
        except OSError as error:
            self._error = error
