from pathlib import Path
from types import SimpleNamespace

import pytest

from stemsep.app.session import Session
from stemsep.cli import display
from stemsep.progress import Progress
from stemsep.settings.options import Runtime
from tests.support.tracks import track


def test_it_goes_by_the_seconds_that_need_the_model(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda: now[0]))
    sample, updated, mix = map(Path, ["sample.wav", "updated.wav", "mix.wav"])
    with display.BatchDisplay([sample, updated, mix], {sample: 10, mix: 3600}) as shown:
        shown.update(sample, Progress("separate", 0, 10))
        now[0] = 20
        shown.update(sample, Progress("separate", 10, 10))
    assert "0 of 3, about 2:00:00 left" in capsys.readouterr().err


def test_it_is_not_zero_while_the_last_files_are_written(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda: now[0]))
    songs = [Path("one.wav"), Path("two.wav")]
    with display.BatchDisplay(songs) as shown:
        for song in songs:
            shown.update(song, Progress("separate", 10, 10))
            shown.update(song, Progress("write", 0, 10))
        now[0] = 20
        shown.update(songs[0], Progress("write", 5, 10))
    assert capsys.readouterr().err.endswith("0:20 left; all tracks: 0 of 2\n")


def test_a_track_that_is_made_from_earlier_stems_counts_for_nothing(run, steps_for, pass_through):
    track("m/old.wav", frames=44100)
    run("m")
    new = track("m/new.wav", 1, frames=22050)
    with Session(Runtime(), print) as session:
        seconds = session.estimate(steps_for("m", format="flac"), Path("out")).seconds
    assert seconds == {new: pytest.approx(0.5, rel=0.01)}
