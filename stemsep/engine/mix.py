"""The signal that is to be separated."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from stemsep_models import Samples

BLOCK = 1 << 16  # frames


@dataclass
class Level:
    """The mean and deviation of a track's mono sum, by which Demucs normalises it."""

    frames: int = 0
    total: float = 0.0
    energy: float = 0.0
    peak: float = 0.0

    def add(self, block: Samples) -> None:
        mono = np.add(block[0], block[1], dtype=np.float64) / 2
        self.frames += len(mono)
        self.total += float(mono.sum())
        self.energy += float(np.square(mono).sum())
        self.peak = max(self.peak, float(np.abs(block).max(initial=0)))

    @property
    def mean(self) -> float:
        return self.total / max(self.frames, 1)

    @property
    def deviation(self) -> float:
        variance = (self.energy - self.total * self.mean) / max(self.frames - 1, 1)
        # Channels in opposite phase cancel in the sum, however loud they are.
        return max(math.sqrt(max(variance, 0)), self.peak * 1e-6) + 1e-8


@dataclass(frozen=True)
class Mix:
    read: Callable[[int, int], Samples]  # [2, stop - start]
    sample_rate: int
    level: Level

    @property
    def frames(self) -> int:
        return self.level.frames

    def blocks(self) -> Iterator[Samples]:
        for start in range(0, self.frames, BLOCK):
            yield self.read(start, min(start + BLOCK, self.frames))

    @classmethod
    def from_array(cls, audio: Samples, sample_rate: int) -> "Mix":
        level = Level()
        for start in range(0, audio.shape[1], BLOCK):
            level.add(audio[:, start : start + BLOCK])
        return cls(lambda start, stop: audio[:, start:stop], sample_rate, level)
