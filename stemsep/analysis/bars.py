"""Which beat of four is the downbeat."""

from collections.abc import Mapping

import numpy as np

from stemsep.analysis.features import FRAME_RATE, NOTE_RATE, Curve, Features
from stemsep.dj.marks import BEATS_PER_BAR

_EARLY = 0.025  # seconds before a beat from which a sound belongs to it
_SILENCE = 0.01  # of the usual level


def first_downbeat(features: Features, bpm: float, beats: Mapping[float, float]) -> float:
    """The first one after any silence at the start. `beats` is what `likely_beats` gives."""
    period, level = 60 / bpm, features.levels.sum(axis=0)
    start = float(np.argmax(level > _SILENCE * np.percentile(level, 90)) / FRAME_RATE)
    scores = {}
    for beat, share in beats.items():
        first = beat + period * np.ceil((max(start - _EARLY, -0.01) - beat) / period)
        times = np.arange(first, features.seconds, period)
        votes = sum(_votes(features, times, start).values())
        scores.update(zip(times, votes + 3 * np.log(share), strict=False))
    return max(float(max(scores, key=scores.__getitem__)), 0)


def _votes(features: Features, times: Curve, start: float) -> dict[str, Curve]:
    chroma = _means(features.chroma, times * NOTE_RATE)
    levels = _means(features.levels, (times - _EARLY) * FRAME_RATE)
    on_beats = np.rint((times[:-1] + 0.005) * FRAME_RATE).astype(int)
    kick, snare, bass, harmony = features.hits[:, on_beats]
    return {
        "bass notes": _vote(_note_change(chroma[0])),
        "chords": _vote(_note_change(chroma[1])),
        "entries": _vote(_entries(levels)),
        "kick": 0.5 * _vote(kick),
        "snare": -0.5 * _vote(snare),
        "bass": 0.3 * _vote(bass),
        "harmony": 0 * _vote(harmony),
        "cymbals": 0 * _vote(levels[2]),
        "start": 0.3 * np.eye(BEATS_PER_BAR)[0] * (abs(times[0] - start) < _EARLY),
    }


def _vote(evidence: Curve) -> Curve:
    """By what share each place in the bar has more of the evidence than the average place."""
    means = np.array([evidence[place::BEATS_PER_BAR].mean() for place in range(BEATS_PER_BAR)])
    return (means - means.mean()) / (means.mean() + 1e-9)  # type: ignore[no-any-return]


def _note_change(chroma: Curve) -> Curve:
    """At each beat, how much the notes of the next two beats differ from the last two's."""
    before, after = _around(chroma, 2)
    floor = 0.3 * np.linalg.norm(after, axis=0).mean() + 1e-9
    before, after = (each / (np.linalg.norm(each, axis=0) + floor) for each in (before, after))
    return np.sum((after - before) ** 2, axis=0)  # type: ignore[no-any-return]


def _entries(levels: Curve) -> Curve:
    """At each beat, how much louder any instrument is in the next bar than in the last."""
    floor = 0.2 * levels.mean(axis=1, keepdims=True) + 0.02 * levels.sum(axis=0).mean()
    before, after = _around(np.log(levels + floor), BEATS_PER_BAR)
    change = after - before
    return np.sum(np.where(change > 0, change, -0.7 * change) ** 4, axis=0) + 1e-3  # type: ignore


def _around(values: Curve, beats: int) -> tuple[Curve, Curve]:
    """The means of so many beats before each beat, and from it on. At the ends they are equal."""
    count = values.shape[-1] - 2 * beats + 1
    before, after = values.copy(), values.copy()
    if count > 0:
        means = np.lib.stride_tricks.sliding_window_view(values, beats, axis=-1).mean(axis=-1)
        before[:, beats : beats + count] = means[:, :count]
        after[:, beats : beats + count] = means[:, beats:]
    return before, after


def _means(curves: Curve, frames: Curve) -> Curve:
    """The mean of each curve from each of these frames to the next."""
    edges = np.clip(np.ceil(frames).astype(int), 0, curves.shape[-1] - 1)
    return np.add.reduceat(curves, edges, axis=-1)[..., :-1] / np.maximum(np.diff(edges), 1)
