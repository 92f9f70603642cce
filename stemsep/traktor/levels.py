"""How high the tracks of a Stem file peak, before and after AAC."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import NDArray

from stemsep.errors import raise_if_cancelled
from stemsep.traktor.metadata import TRACKS
from stemsep.traktor.playback import open_stem_file
from stemsep_models.model import Samples

MAX_OVERSHOOT = 1.6  # 4 dB; hard-clipped music was measured at 3 dB


@dataclass(frozen=True)
class Levels:
    frames: int
    peaks: NDArray[np.float64]  # of each track
    loudness: NDArray[np.float64]  # each track's highest RMS over a block

    @property
    def peak(self) -> float:
        return float(self.peaks.max())

    @property
    def likely_aac_peak(self) -> float:
        """The denser a track, the more it overshoots. A fit to limited music, and no bound."""
        density = self.loudness / np.maximum(self.peaks, 1e-9)
        return float(np.max(self.peaks * np.minimum(1.06 + 0.75 * density**3, 1.45)))

    def aac_peak(self, path: Path, gain: float, cancel: Event | None) -> float:
        """The true peak of those tracks that may clip, in the file written with `gain`."""
        stem_file, peak = open_stem_file(path), 0.0
        for track in np.flatnonzero(self.peaks * gain * MAX_OVERSHOOT > 1):
            for block in stem_file.blocks(int(track)):
                raise_if_cancelled(cancel)
                peak = max(peak, float(np.abs(block).max()))
        return peak


def measure(blocks: Iterable[Samples]) -> Levels:
    """Of blocks [track, 2, time]."""
    frames, peaks, power = 0, np.zeros(len(TRACKS)), np.zeros(len(TRACKS))
    for block in blocks:
        frames += block.shape[-1]
        peaks = np.maximum(peaks, np.abs(block).max(axis=(1, 2)))
        power = np.maximum(power, np.square(block).mean(axis=(1, 2)))
    return Levels(frames, peaks, np.sqrt(power))
