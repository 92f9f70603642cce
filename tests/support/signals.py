"""Seeded test signals, and the measure by which two signals match."""

import numpy as np


def music(frames, rate=44100, seed=0):
    """Stereo tones, a beat of noise bursts and a DC offset, as float32 [2, frames]."""
    time = np.arange(frames) / rate
    noise = np.random.RandomState(seed).standard_normal((2, frames))
    tones = 0.1 * np.sin(2 * np.pi * np.array([[110], [467]]) * time)
    return (tones + 0.08 * noise * np.exp(-20 * (time % 0.2)) + 0.01).astype(np.float32)


def match_db(reference, estimate):
    reference = np.asarray(reference, np.float64)
    assert reference.shape == np.shape(estimate)
    error = np.sum((reference - estimate) ** 2)
    return 10 * np.log10(np.sum(reference**2) / max(error, 1e-300))
