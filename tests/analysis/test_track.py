import json
from itertools import repeat
from threading import Event

import numpy as np
import pytest

from stemsep.analysis.result import Analysis
from stemsep.analysis.track import analyze
from stemsep.errors import Cancelled, UsageError
from tests.support.music import RATE, STEMS, song, steady, tones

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


def found(stems, names=STEMS, **options):
    return analyze([stems], names, RATE, **options)


def played(tempos, pattern="house"):
    """A song with a tempo of its own for each beat."""
    return song(0.2 + np.cumsum([0, *(60 / np.asarray(tempos))]), pattern)


@pytest.mark.parametrize(
    ("bpm", "pattern", "start"),
    [
        (70, "rock", 1.1),
        (76.3, "swing", 0.05),
        (87, "break", 2.2),
        (99.95, "swing", 0),
        (124, "house", 0.3),
        (127.61, "rock", 4.5),  # after more than a bar of silence
        (140, "break", 0.9),
        (174, "break", 0.4),
        (180, "house", 1.2),
    ],
)
def test_a_steady_track_gets_its_grid(bpm, pattern, start):
    beats = steady(bpm, start + 16, start)
    analysis = found(song(beats, pattern))
    assert (analysis.beat, analysis.bpm) == ("steady", pytest.approx(bpm, abs=0.03))
    assert analysis.first_downbeat == pytest.approx(start, abs=0.004)
    times = [analysis.grid.time(position) for position in range(len(beats))]
    assert times == pytest.approx(beats, abs=0.004)


@pytest.mark.parametrize("beats_cut", [0.6, 1.5, 2.8])
def test_a_track_that_starts_within_a_bar_has_its_downbeat_later(beats_cut):
    analysis = found(song(steady(120, 16), "rock")[..., int(beats_cut / 2 * RATE) :])
    assert analysis.first_downbeat == pytest.approx((4 - beats_cut) / 2, abs=0.004)


def test_a_break_without_drums_and_a_drummers_looseness_keep_the_grid():
    beats = steady(124, 32, 0.3)
    stems = song(beats + np.random.default_rng(0).normal(0, 0.005, len(beats)))
    stems[0, :, 8 * RATE : 22 * RATE] = 0
    analysis = found(stems)
    assert (analysis.bpm, analysis.first_downbeat) == pytest.approx((124, 0.3), abs=0.02)


@pytest.mark.parametrize(
    "tempos",
    [
        np.linspace(120, 121, 64),
        np.linspace(110, 135, 48),
        100 + 1.5 * np.sin(np.arange(56) / 6),
        [150] * 112 + [155] * 32,
    ],
    ids=["creeps", "races", "wanders", "changes near the end"],
)
def test_a_track_that_drifts_gets_no_grid(tempos):
    analysis = found(played(tempos))
    assert (analysis.beat, analysis.grid, analysis.first_downbeat) == ("drifting", None, None)
    assert "drifts" in analysis.note
    assert analysis.bpm is None or analysis.bpm == pytest.approx(np.median(tempos), rel=0.02)


@pytest.mark.parametrize(("pattern", "beats_cut"), [("house", 0.5), ("break", 0.5), ("rock", 0.25)])
def test_an_edit_that_drops_part_of_a_beat_leaves_no_grid(pattern, beats_cut):
    stems, cut = song(steady(150, 30), pattern, chords=()), 15 * RATE
    edited = np.delete(stems, np.s_[cut : cut + int(beats_cut * 0.4 * RATE)], axis=-1)
    assert found(edited).beat == "drifting"


@pytest.mark.parametrize(("intro", "gain"), [("offbeats", 4), ("triplets", 0.7)])
def test_an_intro_in_another_rhythm_keeps_the_grid(intro, gain):
    stems = song(steady(150, 40), "sixteenths", chords=())
    stems[..., : 13 * RATE] = gain * song(steady(150, 14), intro, chords=())[..., : 13 * RATE]
    analysis = found(stems)
    assert analysis.bpm == pytest.approx(150, abs=0.03)
    assert analysis.grid.position(16) == pytest.approx(round(analysis.grid.position(16)), abs=0.02)


def test_a_drone_and_drums_at_random_have_no_beat():
    drone = np.float32([[tones([57, 57.1, 60, 64], 16)] * 2])
    scattered = song(np.cumsum(np.random.default_rng(0).exponential(0.5, 40) + 0.02), "rock")
    for analysis in (found(drone, ["no_vocals"]), found(scattered)):
        assert (analysis.beat, analysis.bpm, analysis.grid) == ("none", None, None)


def test_an_instrumental_is_enough_and_vocals_alone_are_not():
    stems = song(steady(124, 12, 0.3))
    two = found(np.array([stems[3], stems[:3].sum(axis=0)]), ["vocals", "no_vocals"])
    assert (two.bpm, two.first_downbeat) == pytest.approx((124, 0.3), abs=0.004)
    assert found(stems[2:3], ["vocals"]) == Analysis(beat="unknown", key="Am")


def test_the_size_of_the_blocks_and_the_sample_rate_do_not_matter():
    stems = song(steady(124, 12, 0.3), rate=48000)
    analysis = analyze(np.array_split(stems, 131, axis=-1), STEMS, 48000)
    assert analysis == analyze([stems], STEMS, 48000)
    assert (analysis.bpm, analysis.first_downbeat) == pytest.approx((124, 0.3), abs=0.004)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tempo_range", [(), (30, 31), (200, 300)])
def test_a_snippet_gets_its_tempo_too(tempo_range):
    bpm = found(song(steady(120, 4.6)), tempo_range=tempo_range).bpm
    assert bpm == pytest.approx({30: 30, 200: 240}[tempo_range[0]] if tempo_range else 120, abs=0.5)


def test_an_endless_track_gets_a_tempo_but_no_grid(monkeypatch):
    for module in ("features", "track"):
        monkeypatch.setattr(f"stemsep.analysis.{module}.LONGEST", 10)
    analysis = analyze(repeat(song(steady(120, 2.1))), STEMS, RATE)
    assert (analysis.bpm, analysis.grid, "too long" in analysis.note) == (120, None, True)


def test_cancelling_stops_the_reading():
    cancel, blocks = Event(), iter([np.zeros((4, 2, RATE), np.float32)] * 100)
    cancel.set()
    with pytest.raises(Cancelled):
        analyze(blocks, STEMS, RATE, cancel=cancel)
    assert len(list(blocks)) > 90


def test_a_result_survives_json_and_a_damaged_one_is_refused():
    analysis = Analysis(beat="steady", bpm=124.0, first_downbeat=0.3, key="Am")
    assert Analysis.from_json(json.loads(json.dumps(analysis.to_json()))) == analysis
    for damage in ({"bpm": 0}, {"beat": "waltz"}, {"first_downbeat": "soon"}):
        with pytest.raises((ValueError, TypeError)):
            Analysis.from_json(analysis.to_json() | damage)
