import numpy as np
import pytest

from stemsep.analysis.track import analyze
from stemsep.errors import UsageError

RATE = 22050
NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 30 * RATE)).astype(np.float32)


def estimate_tempo(blocks, rate, tempo_range=()):
    return analyze([each[None] for each in blocks], ["drums"], rate, tempo_range=tempo_range).bpm


def estimate_key(blocks, rate):
    return analyze([each[None] for each in blocks], ["other"], rate).key


def drums(bpm):
    """A kick on each beat, a snare on every second one, and a hi-hat in between."""
    time, beat = np.arange(30 * RATE) / RATE, 60 / bpm
    kick = np.sin(2 * np.pi * 60 * (time % beat)) * np.exp(-25 * (time % beat))
    snare = np.exp(-30 * ((time + beat) % (2 * beat)))
    hat = np.exp(-90 * ((time + beat / 2) % beat))
    return [(kick / 2 + NOISE * (snare + hat / 2)).astype(np.float32)]


def cadence(tonic, third):
    """I, IV, V, I over a bass, with overtones."""
    time = np.arange(RATE) / RATE
    bars = []
    for root in (0, 5, 7, 0):
        notes = 48 + tonic + root + np.array([-12, 0, third, 7])
        pitches = 440 * 2 ** ((notes[:, None] - 69) / 12)
        bars.append(sum(np.sin(2 * np.pi * k * pitches * time).sum(0) / k / 20 for k in (1, 2, 3)))
    return [np.tile(bar, (2, 1)).astype(np.float32) for bar in bars]


@pytest.mark.parametrize("bpm", [88, 93.5, 110, 124, 128, 140, 174])
def test_tempo(bpm):
    assert estimate_tempo(drums(bpm), RATE) == pytest.approx(bpm, abs=0.11)


def test_the_range_chooses_the_octave():
    assert estimate_tempo(drums(174), RATE, (60, 120)) == pytest.approx(87, abs=0.11)
    with pytest.raises(UsageError):
        estimate_tempo([], RATE, (120, 60))


@pytest.mark.parametrize("detune", [0, 0.35])
def test_all_keys(detune):
    found = [estimate_key(cadence(t + detune, third), RATE) for third in (4, 3) for t in range(12)]
    assert (
        " ".join(found) == "C Db D Eb E F F# G Ab A Bb B Cm C#m Dm Ebm Em Fm F#m Gm G#m Am Bbm Bm"
    )


@pytest.mark.parametrize("samples", [NOISE, NOISE * 0, NOISE[:, :5]])
def test_nothing_is_made_up(samples):
    assert estimate_tempo([samples], RATE) is None
    assert estimate_key([samples], RATE) is None
