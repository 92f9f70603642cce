"""The STFT that htdemucs was trained with, and its inverse.

Hann window, a hop of a quarter of it, orthonormal scale, and no Nyquist bin. Frame i is centred
on the middle of hop i, so that the spectrogram and the waveform line up.
"""

import math
from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from stemsep_models.model import Samples

OVERLAP = 4
# The squares of four overlapping Hann windows add up to this everywhere.
WINDOW_ENERGY = 1.5


def stft(signal: Samples, out: Samples) -> None:
    """Transform [channel, time] into `out`, which is [channel, real or imaginary, bin, frame]."""
    bins, frames = out.shape[-2:]
    hop, margin = hop_and_margin(bins)
    padded = np.pad(signal, [(0, 0), (margin, margin + frames * hop - signal.shape[1])], "reflect")
    windows = sliding_window_view(padded, 2 * bins, axis=1)[:, ::hop] * window(2 * bins)
    spectrum = scipy.fft.rfft(windows)[..., :bins].swapaxes(1, 2)
    out[:, 0], out[:, 1] = spectrum.real, spectrum.imag


def istft(spec: Samples, length: int) -> Samples:
    """Turn [channel, real or imaginary, bin, frame] into [channel, time]."""
    channels, _, bins, frames = spec.shape
    hop, margin = hop_and_margin(bins)
    taper = window(2 * bins) / np.float32(WINDOW_ENERGY)
    signal = np.zeros((channels, frames + OVERLAP - 1, hop), np.float32)
    spectrum = np.zeros((frames, bins + 1), np.complex64)
    for (real, imaginary), hops in zip(spec, signal, strict=True):
        spectrum.real[:, :bins], spectrum.imag[:, :bins] = real.T, imaginary.T
        windows = scipy.fft.irfft(spectrum, norm="forward")
        windows *= taper
        for part in range(OVERLAP):
            hops[part : part + frames] += windows[:, part * hop : (part + 1) * hop]
    return signal.reshape(channels, -1)[:, margin : margin + length]


@cache
def flat_spectrum(bins: int, frames: int, length: int) -> Samples:
    """The signal of a spectrogram of ones, by which a mean is added after the inverse STFT."""
    return istft(np.ones((1, 2, bins, frames), np.float32), length)


def hop_and_margin(bins: int) -> tuple[int, int]:
    hop = 2 * bins // OVERLAP
    return hop, (2 * bins - hop) // 2


@cache
def window(size: int) -> Samples:
    return (np.hanning(size + 1)[:-1] / math.sqrt(size)).astype(np.float32)
