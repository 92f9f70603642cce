"""Measures how high the tracks of a Stem file peak, and foresees how high they will after AAC."""

from collections.abc import Iterable
from dataclasses import dataclass
from threading import Event

import numpy as np
from numpy.typing import NDArray

from stemsep.errors import raise_if_cancelled
from stemsep.formats.stem.metadata import TRACKS
from stemsep_models.model import Samples

_STRETCH = 1 << 16  # frames


@dataclass(frozen=True)
class Levels:
    frames: int
    peaks: NDArray[np.float64]  # of each track
    loudness: NDArray[np.float64]  # each track's highest RMS over 1.5 s

    @property
    def peak(self) -> float:
        return float(self.peaks.max())

    @property
    def likely_aac_peak(self) -> float:
        """Estimate the peak after AAC, from a fit to limited music: dense tracks rise most."""
        density = self.loudness / np.maximum(self.peaks, 1e-9)
        return float(np.max(self.peaks * np.minimum(1.06 + 0.75 * density**3, 1.45)))


def measure(blocks: Iterable[Samples], cancel: Event | None = None) -> Levels:
    """Find the peaks and loudness of blocks [track, 2, time]."""
    frames, peaks, power = 0, np.zeros(len(TRACKS)), np.zeros(len(TRACKS))
    for block in blocks:
        raise_if_cancelled(cancel)
        frames += block.shape[-1]
        peaks = np.max([peaks, block.max(axis=(1, 2)), -block.min(axis=(1, 2))], axis=0)
        for start in range(0, block.shape[-1], _STRETCH):
            stretch = block[..., start : start + _STRETCH]
            power = np.maximum(power, np.vecdot(stretch, stretch).mean(axis=1) / stretch.shape[-1])
    return Levels(frames, peaks, np.sqrt(power))
