"""Cuts a stream into overlapping segments and fades the results together again, as Demucs does."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from stemsep_models import Samples


@dataclass(frozen=True, order=True)
class Segment:
    start: int  # of the part that is kept; negative at the head of a shifted pass
    stop: int
    first: int  # the start of the first segment in the same pass


@dataclass(frozen=True)
class Grid:
    """Where the segments of a track lie. Each of `delays` is one pass over the whole track."""

    frames: int
    length: int
    stride: int
    delays: tuple[int, ...] = (0,)

    def __iter__(self) -> Iterator[Segment]:
        return heapq.merge(*map(self._pass, self.delays))

    def _pass(self, delay: int) -> Iterator[Segment]:
        for start in range(-delay, self.frames, self.stride):
            yield Segment(start, min(start + self.length, self.frames), -delay)

    def lead(self, segment: Segment) -> int:
        """The context before a segment that the track's end cuts short: it sits in the middle."""
        return (self.length - (segment.stop - segment.start)) // 2

    def fade(self, segment: Segment) -> Samples:
        """Weights for a segment's result. Over all segments they add up to 1 at every frame."""
        ramp = np.arange(1, self.length + 1, dtype=np.float32)
        triangle: Samples = np.minimum(ramp, ramp[::-1])
        reach = (self.length - 1) // self.stride * self.stride
        total = np.zeros(self.length + 2 * reach, np.float32)
        for offset in range(-reach, reach + 1, self.stride):
            if segment.first <= segment.start + offset < self.frames:
                total[reach + offset :][: self.length] += triangle
        size = segment.stop - segment.start
        total *= len(self.delays)
        return triangle[:size] / total[reach : reach + size]


def cut(blocks: Iterable[Samples], grid: Grid, padding: float) -> Iterator[tuple[Segment, Samples]]:
    """Give each segment with its samples [2, length]; outside the track they are `padding`."""
    blocks = iter(blocks)
    held, held_start = np.empty((2, 0), np.float32), 0
    for segment in grid:
        start = segment.start - grid.lead(segment)
        inside = max(start, 0), min(start + grid.length, grid.frames)
        # No later segment reaches back by more than half a length.
        spent = min(max(segment.start - grid.length // 2 - held_start, 0), held.shape[1])
        parts, held_start = [held[:, spent:]], held_start + spent
        while held_start + sum(part.shape[1] for part in parts) < inside[1]:
            parts.append(next(blocks))
        held = np.concatenate(parts, axis=1)
        samples = np.full((2, grid.length), padding, np.float32)
        samples[:, inside[0] - start : inside[1] - start] = held[
            :, inside[0] - held_start : inside[1] - held_start
        ]
        yield segment, samples


def overlap_add(results: Iterable[tuple[Segment, Samples]], grid: Grid) -> Iterator[Samples]:
    """Add up faded results, in the grid's order, and give each stretch as soon as it is final.

    The results are used as scratch space.
    """
    next_starts = (segment.start for segment in grid)
    next(next_starts, None)
    carried = None
    for segment, stems in results:
        if carried is not None:
            stems[..., : carried.shape[-1]] += carried
        final = next(next_starts, grid.frames) - segment.start
        carried = stems[..., final:]
        if (skipped := max(-segment.start, 0)) < final:
            yield stems[..., skipped:final]
