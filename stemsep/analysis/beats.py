"""From a rough tempo to the exact one and the time of a beat, if one grid fits the whole track."""

import numpy as np

from stemsep.analysis.features import (
    FINE_RATE,
    FRAME_RATE,
    Curve,
    Features,
    rise,
)
from stemsep.analysis.tempo import onset_curve

_SEARCH = 0.01  # how far the rough tempo may be off
_HARMONICS = (1, 2, 3, 4, 6, 8)
_STEPS = 192  # in a beat
_PHRASE = 8  # beats that are checked against the grid together
_MAX_OFFSET = 0.015  # seconds that a phrase may lie off the grid


def exact_tempo(features: Features, rough: float) -> float:
    """The tempo at which the onsets of the whole track add up best."""
    curve = onset_curve(features)
    size = 4 << len(curve).bit_length()
    spectrum = np.abs(np.fft.rfft((curve - curve.mean()).astype(np.float32), size))
    step = 60 * FRAME_RATE / size  # of the spectrum, in beats per minute
    tempos = np.arange(rough * (1 - _SEARCH), rough * (1 + _SEARCH), step / 16)
    strength = sum(spectrum[np.rint(k * tempos / step).astype(int)] ** 2 for k in _HARMONICS)
    return float(tempos[np.argmax(strength)])


def fit_beats(features: Features, rough: float) -> tuple[float, float] | None:
    """The tempo and the time of one beat; None if the track strays from every steady grid."""
    bpm = exact_tempo(features, rough)
    times, offsets, weights, fits = _phrases(features, bpm)
    on_grid = fits & (np.abs(offsets) <= _MAX_OFFSET)
    if weights[on_grid].sum() < 0.75 * weights.sum():
        return None
    if on_grid.sum() > 2:
        bpm /= 1 + np.polyfit(times[on_grid], offsets[on_grid], 1, w=weights[on_grid])[0]
    # Most tracks are made at a whole tempo. It is taken if it moves no beat by more than 2 ms.
    is_whole = abs(round(bpm) - bpm) < min(0.02, 0.004 * bpm / features.seconds)
    bpm = float(round(bpm) if is_whole else round(bpm, 4))
    return bpm, _beat_time(features, bpm)


def _folded(curve: Curve, rate: float, bpm: float, beats: int) -> Curve:
    """[group, _STEPS]: a curve over the length of a beat, summed for each group of `beats`."""
    groups = int(len(curve) / rate * bpm / 60 / beats) + 1
    frames = np.arange(len(curve))
    folded = np.zeros((groups, _STEPS))
    starts = np.arange(groups)[:, None] * beats + np.arange(_STEPS) / _STEPS
    for beat in range(beats):
        folded += np.interp((starts + beat) * 60 / bpm * rate, frames, curve, right=0)
    return folded


def _phrases(features: Features, bpm: float) -> tuple[Curve, Curve, Curve, np.ndarray]:
    phrases = _folded(onset_curve(features), FRAME_RATE, bpm, _PHRASE)
    weights = phrases.sum(axis=1)
    weights = np.minimum(weights / np.percentile(weights, 75).clip(1e-9), 1) ** 2
    usual = phrases.sum(axis=0)
    shifts = np.arange(-_STEPS // 8, _STEPS // 8 + 1)
    match = np.einsum("ps,ks->pk", phrases, [np.roll(usual, shift) for shift in shifts])
    best = match.argmax(axis=1)
    offsets = shifts[best] / _STEPS * 60 / bpm
    fits = match.max(axis=1) > 1.2 * phrases.sum(axis=1) * usual.mean()
    times = (np.arange(len(phrases)) + 0.5) * _PHRASE * 60 / bpm
    return times, offsets, weights, fits


def _beat_time(features: Features, bpm: float) -> float:
    """Kicks and snares tell the beat from the offbeat, and the attacks give its exact start."""
    kick, snare, _, bass, harmony, _ = rise(features.levels)
    hits = _folded(kick + snare + 0.2 * (bass + harmony), FRAME_RATE, bpm, _PHRASE).sum(axis=0)
    hits = sum(np.roll(hits, shift) for shift in range(-4, 5))
    period = 60 / bpm
    rough = np.argmax(hits) / _STEPS * period
    near = rough + np.arange(-0.03, 0.015, 0.0005)
    beats = np.arange(0, features.seconds, period)
    frames = np.arange(len(features.attacks))
    attack = np.interp(np.add.outer(near, beats) * FINE_RATE, frames, features.attacks).sum(axis=1)
    return float(near[np.argmax(attack)] % period)
