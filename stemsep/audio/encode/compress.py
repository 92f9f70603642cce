"""Writes FLAC, MP3 and MP4 through FFmpeg's encoders and muxers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from fractions import Fraction
from itertools import chain
from typing import Any, BinaryIO, Self

import av
import numpy as np

from stemsep.audio.containers import mpeg
from stemsep.audio.encode.pcm import quantize
from stemsep.engine.resample import resampled
from stemsep_models.model import Samples

_MPEG1_RATES = (32000, 44100, 48000)
_LOW_RATE_TOP_BITRATES = {8000: 64, 11025: 64, 12000: 64, 16000: 160, 22050: 160, 24000: 160}


class Muxer:
    """Writes FFmpeg's output to a file, so that a failed write raises its OSError, once.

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
        """Encode a block. None ends the stream."""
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
        return av.AudioFrame.from_ndarray(values.astype(np.int16, copy=False), "s16", "stereo")
    return av.AudioFrame.from_ndarray(values << (32 - bits), "s32", "stereo")


def write_flac(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bits: int) -> None:
    with Muxer(file, "flac") as muxer:
        encoder = Encoder(muxer, "flac", sample_rate, bits)
        for block in chain(blocks, [None]):
            muxer.mux(encoder.encode(block))


def write_mp3(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bitrate: int) -> None:
    rate, total = mp3_rate(sample_rate), 0
    bitrate = min(bitrate, _LOW_RATE_TOP_BITRATES.get(rate, bitrate))
    with Muxer(file, "mp3", id3v2_version="0") as muxer:
        encoder = Encoder(muxer, "libmp3lame", rate, b=f"{bitrate}k")
        for block in resampled(blocks, sample_rate, rate):
            total += block.shape[1]
            muxer.mux(encoder.encode(block))
        if total == 0:  # a clip of one or two samples can vanish in resampling
            muxer.mux(encoder.encode(np.zeros((2, total := 1), np.float32)))
        muxer.mux(encoder.encode(None))
    # FFmpeg records the padding of the last frame only, though it may begin in the one before.
    file.seek(0)
    header = mpeg.with_length(file.read(2048), total)
    file.seek(0)
    file.write(header)


def mp3_rate(sample_rate: int) -> int:
    """Choose an MP3 rate: this one, one that divides it, the next one up, or the highest."""
    rates = (*_LOW_RATE_TOP_BITRATES, *_MPEG1_RATES)
    if sample_rate > max(rates):
        return 44100 if sample_rate % 44100 == 0 else 48000
    return min(rate for rate in rates if rate >= sample_rate)
