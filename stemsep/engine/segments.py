"""Cuts a stream into a model's segments, and adds their results together again."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from stemsep_models import Samples
from stemsep_models.cutting import Cutting, Segment


def cut(blocks: Iterable[Samples], cutting: Cutting) -> Iterator[tuple[Segment, Samples]]:
    """Give each segment with its span of the track."""
    blocks = iter(blocks)
    held, held_start = np.empty((2, 0), np.float32), 0
    for segment in cutting:
        start, stop = cutting.span(segment)
        spent = min(max(segment.start - cutting.length - held_start, 0), held.shape[1])
        parts, held_start = [held[:, spent:]], held_start + spent
        while held_start + sum(part.shape[1] for part in parts) < stop:
            parts.append(next(blocks))
        held = np.concatenate(parts, axis=1)
        yield segment, held[:, start - held_start : stop - held_start]


def overlap_add(results: Iterable[tuple[Segment, Samples]], cutting: Cutting) -> Iterator[Samples]:
    """Add up faded results, in the cutting's order, and give each stretch as soon as it is final.

    The results are used as scratch space.
    """
    next_starts = (segment.start for segment in cutting)
    next(next_starts, None)
    carried = None
    for segment, stems in results:
        if carried is not None:
            stems[..., : carried.shape[-1]] += carried
        final = next(next_starts, cutting.frames) - segment.start
        carried = stems[..., final:]
        if (skipped := max(-segment.start, 0)) < final:
            yield stems[..., skipped:final]


class Backlog:
    """Holds the blocks that went into a stage, until the stage's results catch up with them."""

    def __init__(self) -> None:
        self._blocks: deque[Samples] = deque()

    def keeping(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            self._blocks.append(block)
            yield block

    def take(self, frames: int) -> Samples:
        parts = []
        while frames > 0:
            block = self._blocks.popleft()
            parts.append(block[..., :frames])
            if block.shape[-1] > frames:
                self._blocks.appendleft(block[..., frames:])
            frames -= block.shape[-1]
        return np.concatenate(parts, axis=-1)
