import signal
import sys
from pathlib import Path

import pytest

from stemsep.audio.containers import sniff
from tests.support.command import hearing_ctrl_c, stemsep
from tests.support.tracks import track


@pytest.mark.parametrize("command", [["pack"], ["separate", "--dry-run"]])
def test_ctrl_c_is_not_lost_while_pyav_reads(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stems = [track(f"{number}.m4a", number) for number in range(4)]
    readinto, pressed = sniff._View.readinto, []

    def press_once(view, buffer):
        if not pressed and sys._getframe(1).f_code.co_name == "open_container":  # PyAV calls
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)
        return readinto(view, buffer)

    monkeypatch.setattr(sniff._View, "readinto", press_once)
    with hearing_ctrl_c():
        assert stemsep(*command, *stems).status == 130
    assert not list(Path().glob("*.partial"))
