from threading import Event

import numpy as np
import psutil
import pytest
import soundfile

import stemsep
from tests.support.signals import match_db, music


@pytest.fixture
def separator():
    with stemsep.Separator(runtime=stemsep.Runtime(device="cpu")) as separator:
        yield separator


def test_every_public_name_exists():
    assert all(getattr(stemsep, name).__name__ == name for name in stemsep.__all__)


def test_one_string_is_not_taken_for_a_list_of_letters():
    with pytest.raises(stemsep.StemsepError, match=r"such as \('vocals',\)"):
        stemsep.Output(stems="vocals")


def test_arrays_keep_their_shape_and_add_up(separator):
    stereo = music(20000)
    for audio in (stereo, stereo[:1], stereo[0], stereo[:, :3], stereo.astype(np.float64)):
        for rate in (44100, 48000):
            stems = separator.separate_array(audio, rate)
            assert list(stems) == ["drums", "bass", "other", "vocals"]
            assert match_db(audio, sum(stems.values())) > 110


def test_silence_gives_silence(separator):
    audio = np.concatenate([np.zeros((2, 40000), np.float32), music(5000)], axis=1)
    assert not np.any(list(separator.separate_array(audio[:, :40000], 44100).values()))
    assert not separator.separate_array(audio, 44100)["vocals"][:, :20000].any()


def test_channels_that_cancel_and_huge_levels_stay_finite(separator):
    mono = music(12000)[0]
    for audio in (np.stack([mono, -mono]), mono * 1e25, np.full(12000, 0.5)):
        assert np.isfinite(list(separator.separate_array(audio, 44100).values())).all()


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (np.zeros((100, 2)), 44100, r"not \(100, 2\)"),
        (np.zeros((2, 0)), 44100, r"not \(2, 0\)"),
        (np.zeros((2, 100), np.int16), 44100, "not int16"),
        (np.full((2, 100), np.nan), 44100, "NaN"),
        (np.full((2, 100), -1e300), 44100, "infinite"),
        (np.zeros((2, 100)), 0, "sample rate"),
        (np.zeros((2, 100)), 48, "from 1000 to 768000 Hz"),
        (np.zeros((2, 100)), np.nan, "sample rate"),
    ],
)
def test_bad_arrays_are_refused(separator, audio, rate, message):
    with pytest.raises(stemsep.StemsepError, match=message):
        separator.separate_array(audio, rate)


def test_progress_runs_through_each_stage_to_its_end(separator, tmp_path):
    soundfile.write(tmp_path / "a.wav", music(44100).T, 44100)
    seen = []
    result = separator.separate_file(tmp_path / "a.wav", tmp_path, progress=seen.append)
    assert result.outputs["bass"] == tmp_path / "htdemucs" / "a" / "bass.wav"
    last = {each.stage: (each.done, each.total) for each in seen}
    assert last == {"decode": (1, 1), "separate": (1, 1), "write": (1, 1)}


def test_a_finished_file_is_skipped_unless_forced(separator, tmp_path):
    soundfile.write(tmp_path / "a.wav", music(1000).T, 44100)
    output = stemsep.Output(stems=["bass"])
    assert [
        separator.separate_file(tmp_path / "a.wav", tmp_path, output, force=force).status
        for force in (False, False, True)
    ] == ["done", "skipped", "done"]


@pytest.mark.parametrize("stage", ["decode", "separate", "write"])
def test_cancelling_leaves_nothing_and_the_separator_usable(separator, tmp_path, stage):
    soundfile.write(tmp_path / "a.wav", music(200000).T, 44100)
    cancel = Event()

    def progress(now):
        if now.stage == stage and now.done:
            cancel.set()

    with pytest.raises(stemsep.Cancelled):
        separator.separate_file(
            tmp_path / "a.wav", tmp_path / "out", progress=progress, cancel=cancel
        )
    assert not (tmp_path / "out").exists()
    assert separator.separate_file(tmp_path / "a.wav", tmp_path / "out").status == "done"


def test_closing_ends_the_worker():
    before = set(psutil.Process().children())
    with stemsep.Separator(runtime=stemsep.Runtime(device="cpu")) as separator:
        separator.separate_array(music(100), 44100)
        assert set(psutil.Process().children()) > before
    assert set(psutil.Process().children()) <= before
