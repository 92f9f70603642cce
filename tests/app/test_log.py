import logging

from stemsep.app import log
from stemsep.app.log import log_path, logging_to_file
from tests.support.command import stemsep
from tests.support.tracks import track


def test_an_unexpected_errors_traceback_is_kept_and_debug_prints_it(
    tmp_path, pass_through, monkeypatch
):
    monkeypatch.setattr("stemsep.pipeline.track.audio_digests", lambda *_: 1 / 0)
    arguments = track(tmp_path / "a.wav"), "-o", tmp_path
    assert "Traceback" not in stemsep(*arguments).err
    kept = log_path().read_text()
    assert "Traceback" in kept and "1 / 0" in kept
    assert "1 / 0" in stemsep(*arguments, "--debug").err
    assert "1 / 0" in stemsep("--debug", "separate", *arguments).err


def test_the_log_is_bounded(monkeypatch):
    monkeypatch.setattr(log, "MAX_BYTES", 1000)
    with logging_to_file():
        for number in range(200):
            logging.getLogger("stemsep.any").debug("line %d", number)
    assert sum(path.stat().st_size for path in log_path().parent.iterdir()) <= 2000
    assert "line 199" in log_path().read_text()


def test_a_log_that_cannot_be_written_disturbs_nothing(capsys):
    log_path().mkdir(parents=True)
    with logging_to_file():
        logging.getLogger("stemsep").error("lost")
    assert capsys.readouterr().err == ""
