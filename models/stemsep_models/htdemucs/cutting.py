"""Demucs's way with a track: one normalisation for all of it, and triangular fades."""

from dataclasses import dataclass

import numpy as np

from stemsep_models.cutting import Cutting, Samples, Segment

OVERLAP = 0.25


@dataclass(frozen=True)
class DemucsCutting(Cutting):
    mean: float = 0.0
    deviation: float = 1.0

    def span(self, segment: Segment) -> tuple[int, int]:
        start = segment.start - self._lead(segment)
        return max(start, 0), max(min(start + self.length, self.frames), 0)

    def network_input(self, segment: Segment, part: Samples) -> Samples:
        samples = np.zeros((2, self.length), np.float32)
        before = max(self._lead(segment) - segment.start, 0)
        inside = np.subtract(part, self.mean, out=samples[:, before : before + part.shape[1]])
        inside /= self.deviation
        return samples

    def kept(self, segment: Segment, answer: Samples) -> Samples:
        kept = answer[..., self._lead(segment) :][..., : segment.stop - segment.start]
        kept *= self.deviation
        kept += self.mean
        return kept

    def window(self, is_first: bool) -> Samples:
        ramp = np.arange(1, self.length + 1, dtype=np.float32)
        triangle: Samples = np.minimum(ramp, ramp[::-1])
        return triangle

    def _lead(self, segment: Segment) -> int:
        """The context before a segment that the track's end cuts short: it sits in the middle."""
        return (self.length - (segment.stop - segment.start)) // 2
