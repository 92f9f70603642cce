"""From a rough tempo to the exact one and the beats, if one grid fits the whole track."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from stemsep.analysis.features import FINE_RATE, FRAME_RATE, Curve, Features
from stemsep.analysis.tempo import onset_curve

_SEARCH = 0.01  # how far the rough tempo may be off
_HARMONICS = (1, 2, 3, 4, 6, 8)
_STEPS = 384  # in a beat
_PHRASE = 8  # beats that are checked against the grid together
_MAX_OFFSET = 0.012  # seconds that a phrase may lie off the grid
_MAX_STRAYS = 0.25  # the share of a track that may miss the grid, as fills and breaks do
_LONGEST_STRAY = 3  # phrases in a row


def steady_tempo(features: Features, rough: float) -> float | None:
    """The exact tempo; None if the track strays from every steady grid."""
    onsets, hits = onset_curve(features), _hits(features)
    bpm = _strongest_tempo(onsets, rough)
    phrases, phrase_hits = _folded(onsets, bpm), _folded(hits, bpm)
    offsets = _offsets(phrases) * 60 / bpm
    on_grid = (np.abs(offsets) <= _MAX_OFFSET) & _has_beat(phrase_hits)
    weights = _weights(phrases) * _weights(phrase_hits)
    if _strays(on_grid, weights) or _bends(offsets, weights):
        return None
    if on_grid.sum() > 2:
        times = np.flatnonzero(on_grid) * _PHRASE * 60 / bpm
        bpm /= 1 + np.polyfit(times, offsets[on_grid], 1, w=weights[on_grid] + 1e-3)[0]
    # Most tracks are made at a whole tempo. It is taken if it moves no beat by more than 2 ms.
    is_whole = abs(round(bpm) - bpm) < min(0.02, 0.004 * bpm / features.seconds)
    return float(round(bpm) if is_whole else round(bpm, 4))


def likely_beats(features: Features, bpm: float) -> dict[float, float]:
    """Times within the first beat at which it may fall, each with its hits as a share of the most.

    There are several where the offbeat is struck nearly as hard, as in reggae.
    """
    hits, period = _folded(_hits(features), bpm).sum(axis=0), 60 / bpm
    steps = (np.argmax(hits) + np.arange(0, _STEPS, _STEPS // 4)) % _STEPS
    shares = hits[steps] / hits.max()
    return {
        _exact_start(features, period, step / _STEPS * period): float(share)
        for step, share in zip(steps, shares, strict=True)
        if share > 0.4
    }


def _hits(features: Features) -> Curve:
    """Kicks and snares, which tell the beat from the offbeat. Hi-hats would not."""
    kick, snare, bass, harmony = features.hits
    return np.asarray(kick + 2 * snare + 0.2 * (bass + harmony))


def _strongest_tempo(onsets: Curve, rough: float) -> float:
    """The tempo at which the onsets of the whole track add up best."""
    size = 2 << len(onsets).bit_length()
    spectrum = np.abs(np.fft.rfft((onsets - onsets.mean()).astype(np.float32), size))
    step = 60 * FRAME_RATE / size  # of the spectrum, in beats per minute
    tempos = np.arange(rough * (1 - _SEARCH), rough * (1 + _SEARCH), step / 16)
    strength = sum(spectrum[np.rint(k * tempos / step).astype(int)] ** 2 for k in _HARMONICS)
    return float(tempos[np.argmax(strength)])


def _folded(curve: Curve, bpm: float) -> Curve:
    """[phrase, _STEPS]: the curve over the length of one beat, summed over each phrase's beats."""
    period, frames = 60 / bpm * FRAME_RATE, np.arange(len(curve), dtype=float)
    steps = np.add.outer(np.arange(0, len(curve) / period, _PHRASE), np.arange(_STEPS) / _STEPS)
    folded = np.zeros_like(steps)
    for beat in range(_PHRASE):
        folded += np.interp((steps + beat) * period, frames, curve, right=0)
    return folded


def _offsets(phrases: Curve) -> Curve:
    """By what part of a beat each phrase is later than the whole track; infinite if unlike it."""
    phrases = phrases - phrases.mean(axis=1, keepdims=True)
    usual = phrases.sum(axis=0)
    shifts = np.arange(-_STEPS // 8, _STEPS // 8 + 1)  # any further, and sixteenths would match
    match = np.einsum("ps,ks->pk", phrases, np.array([np.roll(usual, by) for by in shifts]))
    is_like = match.max(axis=1) > 0.5 * np.linalg.norm(phrases, axis=1) * np.linalg.norm(usual)
    return np.asarray(np.where(is_like, shifts[match.argmax(axis=1)] / _STEPS, np.inf))


def _has_beat(phrase_hits: Curve) -> NDArray[np.bool_]:
    """Whether each phrase has hits where the track has its beat. An edit may move them."""
    beat = np.argmax(phrase_hits.sum(axis=0))
    return np.asarray(phrase_hits[:, beat] > 0.2 * phrase_hits.max(axis=1))


def _weights(phrases: Curve) -> Curve:
    """1 for a phrase as busy as most, and nearly 0 for a break without drums."""
    amounts = phrases.sum(axis=1)
    return np.asarray(np.minimum(amounts / (np.percentile(amounts, 75) + 1e-9), 1))


def _strays(on_grid: NDArray[np.bool_], weights: Curve) -> bool:
    missed = np.where(on_grid, 0, weights)
    in_a_row = sliding_window_view(np.pad(missed, _LONGEST_STRAY), _LONGEST_STRAY).min(axis=1)
    return bool(missed.sum() >= _MAX_STRAYS * weights.sum() or in_a_row.max() > 0.5)


def _bends(offsets: Curve, weights: Curve) -> bool:
    """Whether the phrases lie on a curve, as they do when the tempo creeps."""
    used = np.isfinite(offsets) & (weights > 0.5)
    if used.sum() < 5:
        return False
    places = np.flatnonzero(used)
    bend = np.polyfit(places, offsets[used], 2)[0] * (np.ptp(places) / 2) ** 2
    return bool(abs(bend) > _MAX_OFFSET)


def _exact_start(features: Features, period: float, rough: float) -> float:
    """The time near `rough` at which the drums' attacks begin."""
    near = rough + np.arange(-0.035, 0.02, 0.0005)
    times = np.add.outer(near, np.arange(period, features.seconds - 2 * period, period))
    attacks = features.attacks[np.rint(times * FINE_RATE).astype(int)].sum(axis=1)
    return float(near[np.argmax(attacks)] % period)
