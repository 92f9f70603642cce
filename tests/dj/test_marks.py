import json
import math
import pickle

import pytest

from stemsep.dj.marks import Cue, Grid, GridMarker, Marks

# Eight beats at 120 BPM, then 60 BPM from the third beat of a bar.
CHANGING = Grid((GridMarker(1.0, 120, 3), GridMarker(5.0, 60, 3)))


def test_beats_follow_each_marker_and_reach_back_before_the_first():
    assert list(CHANGING.beats(0, 1.6)) == [(0, 1), (0.5, 2), (1, 3), (1.5, 4)]
    assert list(CHANGING.beats(4.2, 8)) == [(4.5, 2), (5, 3), (6, 4), (7, 1)]
    assert Grid.steady(120, 4.75).first_downbeat == 0.75


def test_position_and_time_are_each_others_reverse_even_off_the_grid():
    assert (CHANGING.position(6.5), CHANGING.time(9.5), CHANGING.time(-1)) == (9.5, 6.5, 0.5)
    stumbling = Grid((GridMarker(0, 120), GridMarker(2.2, 120)))
    assert stumbling.position(2.2) == 4
    for seconds in (-1, 1.4, 1.9, 2.1, 2.3, 100):
        assert stumbling.time(stumbling.position(seconds)) == pytest.approx(seconds)


def test_a_list_of_beats_becomes_few_markers():
    times = [0.1 + 0.5 * n for n in range(10)] + [4.6 + 0.4 * n for n in range(1, 20)]
    grid = Grid.from_beats(times)
    assert [(round(m.bpm, 6), m.beat) for m in grid.markers] == [(120, 1), (150, 2)]
    assert [grid.time(n) for n in range(len(times))] == pytest.approx(times)


def test_nothing_is_shifted_out_of_the_track():
    marks = Marks(Grid.steady(120, 0.01), (Cue(0.01, 2.01), Cue(3))).shifted(-0.05)
    assert [(m.seconds, m.beat) for m in marks.grid.markers] == [(pytest.approx(0.46), 2)]
    assert [(cue.seconds, cue.end) for cue in marks.cues] == [(0, pytest.approx(2)), (2.95, None)]


def test_a_loop_too_short_to_be_moved_becomes_a_cue():
    assert Cue(0, 1e-300).shifted(0.05) == Cue(0.05)


def test_marks_survive_json_and_pickle():
    marks = Marks(CHANGING, (Cue(1, 2, 0, "Drop ♥", "#FF0000"), Cue(3, kind="load")))
    assert Marks.from_json(json.loads(json.dumps(marks.to_json()))) == marks
    assert pickle.loads(pickle.dumps(marks)) == marks
    assert not Marks.from_json(None)


@pytest.mark.parametrize(
    "values",
    [
        {"grid": [{"seconds": 0, "bpm": 0}]},
        {"grid": [{"seconds": 1, "bpm": 120}, {"seconds": 1, "bpm": 90}]},
        {"cues": [{"seconds": math.nan}]},
        {"cues": [{"seconds": 2, "end": 1}]},
        {"cues": [{"seconds": 2, "color": "<b>"}]},
    ],
)
def test_impossible_marks_are_refused(values):
    with pytest.raises(ValueError):
        Marks.from_json(values)
