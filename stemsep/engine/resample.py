"""Sample-rate conversion of a stream, with no delay."""

import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import soxr

from stemsep_models import Samples

_REACH = 1024  # frames at the lower of two rates, beyond which the filter has died away


def resampled_frames(frames: int, source_rate: int, target_rate: int) -> int:
    return -(-frames * target_rate // source_rate)


def resampled(blocks: Iterable[Samples], source_rate: int, target_rate: int) -> Iterator[Samples]:
    """Convert blocks [..., time]. The length is rounded to the nearest frame."""
    if source_rate == target_rate:
        return iter(blocks)
    return (block for block in _converted(blocks, source_rate, target_rate, 0) if block.size)


def resample(
    blocks: Iterable[Samples], source_rate: int, target_rate: int, frames: int
) -> Iterator[Samples]:
    """Convert blocks [..., time], and give exactly `frames` frames in all."""
    if source_rate != target_rate:
        # soxr rounds the length to the nearest frame; a little silence makes sure of the last one.
        blocks = _converted(blocks, source_rate, target_rate, source_rate // target_rate + 2)
    for block in blocks:
        if kept := min(frames, block.shape[-1]):
            frames -= kept
            yield block[..., :kept]


def resampled_span(
    read: Callable[[int, int], Samples], start: int, stop: int, source_rate: int, target_rate: int
) -> Samples:
    """A span of the converted signal, on its own. `read` gives any span [2, n] of the source."""
    if source_rate == target_rate:
        return read(start, stop)
    # A conversion can begin wherever the two rates have a frame at the same time.
    per_second = math.gcd(source_rate, target_rate)
    source_step, step = source_rate // per_second, target_rate // per_second
    reach = _REACH * target_rate // min(source_rate, target_rate)
    first, last = (start - reach) // step, (stop + reach) // step + 1
    source = read(first * source_step, last * source_step)
    converted: Samples = soxr.resample(source.T, source_rate, target_rate, "VHQ")
    return converted[start - first * step : stop - first * step].T


def _converted(
    blocks: Iterable[Samples], source_rate: int, target_rate: int, silent_frames: int
) -> Iterator[Samples]:
    """Each stem has a thread, since one would take longer over four than a fast GPU does."""
    streams: list[soxr.ResampleStream] = []

    def convert(stream: soxr.ResampleStream, stem: Samples, last: bool = False) -> Samples:
        converted: Samples = stream.resample_chunk(np.ascontiguousarray(stem.T), last)
        return converted.T

    with ThreadPoolExecutor(thread_name_prefix="resample") as pool:
        for block in blocks:
            stems = block.reshape(-1, *np.atleast_2d(block).shape[-2:])
            if not streams:
                make = partial(soxr.ResampleStream, source_rate, target_rate, stems.shape[1])
                streams = [make(quality="VHQ") for _ in stems]
            apply = pool.map if len(streams) > 1 else map
            yield np.array([*apply(convert, streams, stems)]).reshape(*block.shape[:-1], -1)
    if streams:
        silence = np.zeros((stems.shape[1], silent_frames), np.float32)
        ends = [convert(stream, silence, last=True) for stream in streams]
        yield np.array(ends).reshape(*block.shape[:-1], -1)
