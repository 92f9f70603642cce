"""How a track is cut into overlapping segments, and how their results are faded together."""

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

MAX_SHIFT = 0.5  # seconds


@dataclass(frozen=True)
class TrackToCut:
    """What an architecture may know of a track, and of the user's wishes, to cut it."""

    frames: int  # at the network's rate
    mean: float = 0.0  # this and the next are of the channels' average
    deviation: float = 1.0
    overlap: float | None = None  # None leaves it to the model
    shifts: int = 0

    def delays(self, sample_rate: int) -> tuple[int, ...]:
        passes = max(self.shifts, 1)
        return tuple(int(MAX_SHIFT * sample_rate) * index // passes for index in range(passes))


@dataclass(frozen=True, order=True)
class Segment:
    start: int  # of the part that is kept; negative where it begins before the track
    stop: int
    first: int  # the start of the first segment in the same pass


@dataclass(frozen=True)
class Cutting(ABC):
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

    @abstractmethod
    def span(self, segment: Segment) -> tuple[int, int]:
        """The part of the track that a segment is made from. It reaches back a length at most."""

    @abstractmethod
    def network_input(self, segment: Segment, part: Samples) -> Samples:
        """The segment's `span` of the track, padded and normalised to [2, length]."""

    @abstractmethod
    def kept(self, segment: Segment, answer: Samples) -> Samples:
        """The answer [..., length] from `start` to `stop`, put at the track's level in place."""

    @abstractmethod
    def window(self, is_first: bool) -> Samples:
        """How much each frame of a segment counts against other segments. All are above 0."""

    def fade(self, segment: Segment) -> Samples:
        """Weights for a segment's result. Over all segments they add up to 1 at every frame."""
        reach = (self.length - 1) // self.stride * self.stride
        starts = range(segment.start - reach, segment.start + reach + 1, self.stride)
        neighbours = tuple(
            (start - segment.start, start == segment.first)
            for start in starts
            if segment.first <= start < self.frames
        )
        return _fade(self, neighbours)[: segment.stop - segment.start]


@lru_cache(maxsize=4)  # all but the segments at a track's ends have the same
def _fade(cutting: Cutting, neighbours: tuple[tuple[int, bool], ...]) -> Samples:
    """`neighbours` has each segment's offset from this one, and whether it is a pass's first."""
    length = cutting.length
    total = np.zeros(3 * length, np.float32)
    for offset, is_first in neighbours:
        total[length + offset :][:length] += cutting.window(is_first)
    total *= len(cutting.delays)
    return cutting.window(dict(neighbours)[0]) / total[length:-length]
