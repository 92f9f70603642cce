"""Which beat of four is the downbeat."""

import numpy as np

from stemsep.analysis.features import NOTE_RATE, Curve, Features


def first_downbeat(features: Features, bpm: float, beat: float) -> float:
    period = 60 / bpm
    times = np.arange(beat - period, features.seconds, period)
    chroma = _between(features.chroma, times * NOTE_RATE)
    change = np.abs(np.diff(chroma, axis=-1)).sum(axis=(0, 1))
    best = int(np.argmax([change[place::4].mean() for place in range(4)]))
    return float(beat + best * period)


def _between(curves: Curve, frames: Curve) -> Curve:
    """The mean of each curve from each of these frames to the next."""
    edges = np.clip(np.ceil(frames).astype(int), 0, curves.shape[-1] - 1)
    return np.add.reduceat(curves, edges, axis=-1)[..., :-1] / np.maximum(np.diff(edges), 1)
