"""FFmpeg's encoders and muxers, on a disk that may fill up."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, BinaryIO, Self

import av
import numpy as np

from stemsep.audio.encode.pcm import quantize
from stemsep_models.model import Samples


class Muxer:
    """Stands between FFmpeg and a file, so that a failed write raises its OSError, once.

    FFmpeg writes on after a failure, and PyAV would print each further one as a traceback, or
    raise an error of its own that has lost the cause. So they are not told.
    """

    def __init__(self, file: BinaryIO, format: str, **options: str) -> None:
        self._file, self.tell = file, file.tell
        self._error: OSError | None = None
        self.container = av.open(
            self, "w", format, container_options={"fflags": "+bitexact"} | options
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.container.close()
        del self.container  # it refers to this object, and only the collector would free them
        if self._error and failure is None:
            raise self._error

    def mux(self, packets: Iterable[av.Packet[Any]]) -> None:
        for packet in packets:
            self.container.mux(packet)
            if self._error:
                raise self._error

    def write(self, data: bytes) -> int:
        self._attempt(self._file.write, data)
        return len(data)

    def seek(self, offset: int, whence: int) -> int:
        self._attempt(self._file.seek, offset, whence)
        return offset  # FFmpeg's muxers only seek from the start

    def _attempt(self, action: Callable[..., int], *arguments: object) -> None:
        try:
            if not self._error:
                action(*arguments)
        except OSError as error:
            self._error = error


class Encoder:
    """One stereo stream of a file. It takes integers of so many `bits`, or else floats."""

    def __init__(self, muxer: Muxer, codec: str, rate: int, bits: int = 0, **options: str) -> None:
        format = {0: "flt", 16: "s16", 24: "s32"}[bits] + ("" if codec == "flac" else "p")
        self.stream: Any = muxer.container.add_stream(
            codec, rate, options, layout="stereo", format=format
        )
        self._rate, self._bits, self._position = rate, bits, 0

    def encode(self, block: Samples | None) -> list[av.Packet[Any]]:
        """None ends the stream."""
        if block is None:
            return list(self.stream.encode(None))
        frame = to_frame(block, self._bits)
        frame.sample_rate, frame.time_base = self._rate, Fraction(1, self._rate)
        frame.pts, self._position = self._position, self._position + frame.samples
        return list(self.stream.encode(frame))


def to_frame(block: Samples, bits: int = 0) -> av.AudioFrame:
    if not bits:
        return av.AudioFrame.from_ndarray(np.ascontiguousarray(block, np.float32), "fltp", "stereo")
    values = quantize(block, bits).reshape(1, -1)
    if bits == 16:
        return av.AudioFrame.from_ndarray(values.astype(np.int16), "s16", "stereo")
    return av.AudioFrame.from_ndarray(values << (32 - bits), "s32", "stereo")
