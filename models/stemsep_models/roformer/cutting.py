"""MSST's way with a track: mirrored ends, and short linear fades."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from stemsep_models.cutting import Cutting, Samples, Segment

FADE_SHARE = 10  # a fade takes a tenth of a segment
LEAST_WEIGHT = 1e-9  # MSST's 0 drops two samples at each seam where segments do not overlap


@dataclass(frozen=True)
class MsstCutting(Cutting):
    mean: float = 0.0
    deviation: float = 1.0
    border: int = 0  # frames that are mirrored at each end of the track

    def with_border(self) -> Self:
        border = self.length - self.stride
        if self.frames <= 2 * border:
            return self
        return replace(self, border=border, delays=tuple(each + border for each in self.delays))

    def span(self, segment: Segment) -> tuple[int, int]:
        if self._is_inside(segment):
            return segment.start, segment.stop
        sources = self._sources(segment)
        sources = sources[sources >= 0]
        return (int(sources.min()), int(sources.max()) + 1) if sources.size else (0, 0)

    def network_input(self, segment: Segment, part: Samples) -> Samples:
        part = (part - self.mean) / self.deviation
        if self._is_inside(segment):
            return part
        sources, samples = self._sources(segment), np.zeros((2, self.length), np.float32)
        samples[:, sources >= 0] = part[:, sources[sources >= 0] - self.span(segment)[0]]
        return samples

    def kept(self, segment: Segment, answer: Samples) -> Samples:
        kept = answer[..., : segment.stop - segment.start]
        kept *= self.deviation
        kept += self.mean
        return kept

    def window(self, is_first: bool) -> Samples:
        window, size = np.ones(self.length, np.float32), self.length // FADE_SHARE
        window[self.length - size :] = np.linspace(1, LEAST_WEIGHT, size)
        if not is_first:
            window[:size] = np.linspace(LEAST_WEIGHT, 1, size)
        return window

    def _is_inside(self, segment: Segment) -> bool:
        return 0 <= segment.start <= self.frames - self.length

    def _sources(self, segment: Segment) -> np.ndarray[tuple[int], np.dtype[np.int64]]:
        """For each frame of a segment, the track's frame that it repeats, or -1 for silence."""
        places = np.arange(segment.start, segment.start + self.length)
        last = self.frames + self.border - 1
        if last - segment.start >= self.length // 2:  # over half is there, so that is mirrored too
            places = np.minimum(places, 2 * last - places)
        mirrored = np.minimum(np.abs(places), 2 * (self.frames - 1) - places)
        return np.where((-self.border <= places) & (places <= last), mirrored, -1)
