"""With many cores, long tracks are decoded and encoded in other processes."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from threading import Event

import pytest

from stemsep.audio.fingerprint import fingerprint_source
from stemsep.errors import Cancelled
from stemsep.pipeline import scheduler as limits
from stemsep.pipeline.batch import Listener, batch_results
from stemsep.system import child_pool
from stemsep.system.paths import cache_dir
from tests.support.tracks import contents, statuses, track


@pytest.fixture
def use_helpers(scheduler, monkeypatch):
    def use():
        other = others.enter_context(scheduler.admit())  # a track that is alone is decoded here
        other.phase = "writing"
        monkeypatch.setattr(child_pool.HELPERS, "is_used", True)
        monkeypatch.setattr("stemsep.pipeline.separation.SHORT_AUDIO", 0)
        monkeypatch.setattr("stemsep.formats.audio_files.SHORT_AUDIO", 0)
        monkeypatch.setattr(limits, "MAX_AHEAD", 2)
        monkeypatch.setattr(limits, "MAX_TRACKS", 5)
        # Whatever is still decoded or encoded in this process fails.
        monkeypatch.setattr("stemsep.pipeline.decoding.open_source", None)
        monkeypatch.setattr("stemsep.audio.encode.compress.write_flac", None)

    with ExitStack() as others:
        yield use


def test_they_give_the_same_files_warnings_and_errors(run, pass_through, use_helpers):
    track("m/0.mp3")
    damaged = Path(track("m/1.flac", 1, frames=30000))
    damaged.write_bytes(damaged.read_bytes()[:-5000])
    empty = Path(track("m/2.wav", 2))
    empty.write_bytes(empty.read_bytes().partition(b"data")[0] + b"data\0\0\0\0")
    here = run("m", format="flac")
    assert statuses(here) == ["done", "done", "failed"] and "cut short" in here[1].warnings[0]
    use_helpers()
    there = run("m", format="flac", out="there", force=True)
    assert [(e.error, e.warnings) for e in there] == [(e.error, e.warnings) for e in here]
    assert contents("there") == contents("out")


def test_an_idle_helper_gives_a_source_the_same_fingerprint(use_helpers, monkeypatch):
    source = track("a.m4a")
    here = fingerprint_source(source)
    use_helpers()
    monkeypatch.setattr("stemsep.audio.fingerprint.opening_digest", lambda _: here.opening)
    monkeypatch.setattr("stemsep.audio.fingerprint._packets", None)
    with child_pool.HELPERS as helpers:
        helpers.call(os.getpid)
        assert fingerprint_source(source) == here


def test_a_cancel_during_the_decoding_leaves_nothing(run_job, steps_for, use_helpers):
    def cancel(now):
        assert now.stage == "decode"
        raise Cancelled

    use_helpers()
    with pytest.raises(Cancelled):
        run_job(*steps_for(track("a.wav")), cancel)
    assert list(cache_dir().rglob("*.f32")) == []


def test_two_tracks_are_read_ahead_and_take_the_network_in_their_order(
    scheduler, steps_for, monkeypatch
):
    monkeypatch.setattr(limits, "MAX_AHEAD", 2)
    monkeypatch.setattr(limits, "MAX_TRACKS", 5)
    library = [track(f"m/{number}.wav", number) for number in range(3)]
    turns, third_read = [], Event()

    def progress(job, now):
        if job.source == library[2]:
            third_read.set()
        elif job.source == library[1] and now.stage == "decode":
            assert third_read.wait(120)
        elif now.stage == "separate" and not now.done and not turns:
            while len(scheduler.engine._turns._waiting) < 2:
                time.sleep(0.001)
        if now.stage == "separate" and not now.done:
            turns.append(job.source)

    list(batch_results(steps_for("m"), scheduler, Listener(progress=progress)))
    assert turns == library
