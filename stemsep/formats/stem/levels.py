"""Measures how high the tracks of a Stem file peak, and foresees how high they will after AAC."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from threading import Event

import numpy as np
from numpy.typing import NDArray

from stemsep.engine.mix import BLOCK
from stemsep.errors import raise_if_cancelled
from stemsep.formats.stem.metadata import TRACKS
from stemsep.formats.stem.tracks import StoredTracks

STRETCH = 1 << 16  # frames; a block holds a whole number of them


@dataclass(frozen=True)
class Levels:
    peaks: NDArray[np.float64]  # of each track
    loudness: NDArray[np.float64]  # each track's highest RMS over a stretch

    @property
    def peak(self) -> float:
        return float(self.peaks.max())

    @property
    def likely_aac_peak(self) -> float:
        """Estimate the peak after AAC, from a fit to limited music: dense tracks rise most."""
        density = self.loudness / np.maximum(self.peaks, 1e-9)
        return float(np.max(self.peaks * np.minimum(1.06 + 0.75 * density**3, 1.45)))


def measure(tracks: StoredTracks, cancel: Event | None = None) -> Levels:
    with ThreadPoolExecutor(len(TRACKS), "levels") as pool:
        found = list(pool.map(partial(_measure, tracks, cancel), range(len(TRACKS))))
    peaks, powers = np.array(found).T
    return Levels(peaks, np.sqrt(powers))


def _measure(tracks: StoredTracks, cancel: Event | None, track: int) -> tuple[float, float]:
    peak = power = 0.0
    for start in range(0, tracks.frames, BLOCK):
        raise_if_cancelled(cancel)
        values = tracks.read(track, start, min(start + BLOCK, tracks.frames)).T.ravel()
        peak = max(peak, float(values.max()), -float(values.min()))
        for stretch in np.split(values, range(2 * STRETCH, len(values), 2 * STRETCH)):
            power = max(power, float(stretch @ stretch) / len(stretch))
    return peak, power
