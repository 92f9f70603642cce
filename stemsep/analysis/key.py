"""A track's key, from how much of each pitch its bass, harmony and vocals hold."""

import numpy as np

from stemsep.analysis.features import NOTE_RATE, PITCH_STEPS, Features
from stemsep.dj.keys import NAMES

# How well each note fits a key: Krumhansl and Kessler's ratings, as Ibrahim Sha'ath (2011) adapted
# them to dance music, whose minor keys use the flat seventh.
_MAJOR = (6.6, 2.0, 3.5, 2.3, 4.6, 4.0, 2.5, 5.2, 2.4, 3.7, 2.3, 3.4)
_MINOR = (6.5, 2.7, 3.5, 5.4, 2.6, 3.5, 2.5, 5.2, 4.0, 2.7, 4.3, 3.2)
_MIN_FIT = 0.4
_MIN_IN_TUNE = 0.2  # 1 if every peak is on a semitone, and 0 for noise
_MIN_NOTES = 0.05  # for each frame; below it, the stems hold only what leaked from the drums


def find_key(features: Features) -> str | None:
    """Such as "Am" or "F#"; None where there is none."""
    weights = features.pitches.sum(axis=0)
    if weights.sum() <= _MIN_NOTES * features.seconds * NOTE_RATE:
        return None
    notes = np.arange(len(weights)) / PITCH_STEPS
    tuning = np.average(np.exp(2j * np.pi * notes), weights=weights)
    if abs(tuning) < _MIN_IN_TUNE:
        return None
    notes = notes - np.angle(tuning) / (2 * np.pi)  # records get pitched up and down
    # What lies between two semitones counts against them, which cancels noise.
    chroma = np.bincount(np.rint(notes).astype(int) % 12, weights * np.cos(2 * np.pi * notes), 12)
    profiles = [np.roll(mode, tonic) for mode in (_MAJOR, _MINOR) for tonic in range(12)]
    fits = np.corrcoef(chroma, profiles)[0, 1:]
    return NAMES[int(np.argmax(fits))] if fits.max() >= _MIN_FIT else None
