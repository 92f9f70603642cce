"""Tempo and key, for tracks whose tags lack them."""

from collections.abc import Iterable, Iterator

import numpy as np

from stemsep.audio.blocks import reblocked
from stemsep.engine.resample import resampled
from stemsep.errors import UsageError
from stemsep_models.model import Samples

DEFAULT_TEMPO_RANGE = (88.0, 175.5)  # under an octave, so that half and double time cannot both fit
MIN_TEMPO, MAX_TEMPO = 30, 300

_RATE = 22050
_PIECE = 1 << 19  # about 24 s are looked at in one go
_QUIET = 1e-3  # RMS; below it, a stem holds only what leaked from the others
_HOP = 128
_BEATS = 16  # the period is measured over this many beats, which makes it precise
_MIN_PULSE = 0.1
_MIN_KEY_FIT, _MIN_KEY_CONTRAST = 0.4, 0.1
_MAJOR_KEYS = "C Db D Eb E F F# G Ab A Bb B"
_MINOR_KEYS = "Cm C#m Dm Ebm Em Fm F#m Gm G#m Am Bbm Bm"
# Krumhansl and Kessler's ratings of how well each note fits a key.
_MAJOR = (6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88)
_MINOR = (6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17)


def check_tempo_range(low: float, high: float) -> None:
    if not MIN_TEMPO <= low < high <= MAX_TEMPO:
        raise UsageError(
            f"A tempo range must rise, within {MIN_TEMPO} to {MAX_TEMPO}, not {low:g} to {high:g}."
        )


def estimate_tempo(
    drums: Iterable[Samples],
    sample_rate: int,
    tempo_range: tuple[float, float] = DEFAULT_TEMPO_RANGE,
) -> float | None:
    """Beats per minute, to a tenth; None where there is no steady pulse."""
    check_tempo_range(*tempo_range)
    import librosa

    likeness = np.zeros(_PIECE // _HOP + 1)  # of the onsets to themselves, by lag
    for piece in _loud_pieces(drums, sample_rate, shortest=4 * _RATE):
        mel = librosa.feature.melspectrogram(
            y=piece, sr=_RATE, n_fft=1024, hop_length=_HOP, n_mels=40, power=1
        )
        onsets = librosa.onset.onset_strength(S=np.sqrt(mel), lag=2, center=False)[8:]
        correlation = librosa.autocorrelate(onsets - onsets.mean())
        likeness[: len(correlation)] += correlation
    if likeness[0] <= 0:
        return None
    tempos = np.arange(*tempo_range, 0.02)
    lags = np.outer(60 * _RATE / _HOP / tempos, np.arange(1, _BEATS + 1))
    pulse = np.interp(lags, np.arange(len(likeness)), likeness / likeness[0]).mean(axis=1)
    # A pulse repeats at half its tempo too. In a wide range, the more usual tempo wins.
    best = np.argmax(pulse * np.exp(-0.125 * np.log2(tempos / 125) ** 2))
    return round(float(tempos[best]), 1) if pulse[best] >= _MIN_PULSE else None


def estimate_key(music: Iterable[Samples], sample_rate: int) -> str | None:
    """The key, such as "Am" or "F#", of everything but the drums; None where there is none."""
    import librosa

    size = 1 << 14
    spectrum = np.zeros(size // 2 + 1)
    for piece in _loud_pieces(music, sample_rate, shortest=size):
        spectrum += np.abs(librosa.stft(piece, n_fft=size, hop_length=size // 2)).sum(axis=1)
    frequencies = librosa.fft_frequencies(sr=_RATE, n_fft=size)
    pitched = (frequencies > 50) & (frequencies < 2000)
    notes, weights = librosa.hz_to_midi(frequencies[pitched]), spectrum[pitched]
    tuning = np.angle(np.sum(weights**2 * np.exp(2j * np.pi * notes))) / (2 * np.pi)
    notes = notes - tuning  # records get pitched up and down
    in_tune = np.cos(np.pi * notes) ** 2
    chroma = np.bincount(np.rint(notes).astype(int) % 12, weights * in_tune, 12)
    noise = np.bincount(np.rint(notes).astype(int) % 12, weights * (1 - in_tune), 12)
    if chroma.sum() <= (1 + _MIN_KEY_CONTRAST) * noise.sum():
        return None
    profiles = [np.roll(mode, tonic) for mode in (_MAJOR, _MINOR) for tonic in range(12)]
    fits = np.corrcoef(chroma - noise, profiles)[0, 1:]
    names = f"{_MAJOR_KEYS} {_MINOR_KEYS}".split()
    return names[int(np.argmax(fits))] if fits.max() >= _MIN_KEY_FIT else None


def _loud_pieces(blocks: Iterable[Samples], sample_rate: int, shortest: int) -> Iterator[Samples]:
    for piece in reblocked(resampled(blocks, sample_rate, _RATE), _PIECE):
        mono = piece.mean(axis=0)
        if len(mono) >= shortest and mono.std() >= _QUIET:
            yield mono
