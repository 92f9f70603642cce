"""The signal that is to be separated, its level, and the progress of its blocks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stemsep.progress import Monitor, Stage
from stemsep_models import Samples

BLOCK = 1 << 18  # frames; each step on a block hands over the interpreter's lock, so few are best
MIN_OFFSET = 1e-3  # -60 dBFS; ordinary music has a mean of up to a tenth of this


@dataclass
class Level:
    """A track's DC offset, and the mean and deviation by which Demucs normalises it."""

    frames: int = 0
    totals: NDArray[np.float64] = field(default_factory=lambda: np.zeros(2))  # of each channel
    energy: float = 0.0  # of the channels' average
    peak: float = 0.0

    def add(self, block: Samples) -> None:
        mono = np.add(block[0], block[1], dtype=np.float64) / 2
        self.frames += len(mono)
        self.totals += block.sum(axis=1, dtype=np.float64)
        self.energy += float(np.square(mono).sum())
        self.peak = max(self.peak, float(np.abs(block).max(initial=0)))

    @property
    def mean(self) -> float:
        return float(self.totals.mean()) / max(self.frames, 1)

    @property
    def offset(self) -> Samples | None:
        """Each channel's DC offset as [2, 1], or None if the track has none to speak of."""
        means = self.totals / max(self.frames, 1)
        return means.astype(np.float32)[:, None] if np.abs(means).max() >= MIN_OFFSET else None

    @property
    def deviation(self) -> float:
        variance = (self.energy - self.frames * self.mean**2) / max(self.frames - 1, 1)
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


def reported(
    blocks: Iterable[Samples], monitor: Monitor, stage: Stage, rate: int, frames: int
) -> Iterator[Samples]:
    """Pass blocks [..., time] on, and report after each how many of `frames` are done."""
    done = 0
    for block in blocks:
        yield block
        done += block.shape[-1]
        monitor.report(stage, done / rate, frames / rate)
