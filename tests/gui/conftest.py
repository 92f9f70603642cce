import os
import shutil
import sys
from pathlib import Path

import pytest
import soundfile

from stemsep.system.paths import cache_dir
from tests.support.signals import music

os.environ["QT_QPA_PLATFORM"] = "offscreen"


class Skipped(pytest.Module):
    def collect(self):
        pytest.skip("needs PyQt6 and Qt's system libraries", allow_module_level=True)


def pytest_pycollect_makemodule(module_path, parent):
    if not parent.config.pluginmanager.has_plugin("pytestqt.plugin"):
        return Skipped.from_parent(parent, path=module_path)
    return None


@pytest.fixture(scope="session")
def qapp():
    from stemsep_gui.app import new_application

    interval, app = sys.getswitchinterval(), new_application()
    sys.setswitchinterval(interval)  # the other tests share this process
    return app


@pytest.fixture
def out(own_folders, tmp_path):
    from stemsep.settings.file import save_settings

    save_settings({"out": tmp_path / "out"})
    return tmp_path / "out"


@pytest.fixture
def graphs(own_folders, tmp_path_factory):
    """Hands built graphs on from test to test, since building one takes longer than most tests."""
    shared, own = tmp_path_factory.getbasetemp() / "gui-graphs", cache_dir() / "graphs"
    shared.mkdir(exist_ok=True)
    shutil.copytree(shared, own)
    yield
    shutil.copytree(own, shared, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.partial"))


@pytest.fixture
def start(qtbot, out, graphs, tmp_path, monkeypatch):
    """Opens a window, whose sound goes to a file. Without a size, it chooses its own."""
    from stemsep_gui.sound import player
    from tests.support.window import User

    recording, users = tmp_path / "speakers" / "sent.f32", []
    recording.parent.mkdir()
    speakers = Path(__file__).parents[1] / "support" / "speakers.py"
    monkeypatch.setattr(player, "COMMAND", [sys.executable, "-P", str(speakers), str(recording)])

    def start(size=(1280, 720)):
        users.append(User(qtbot, recording, size))
        return users[-1]

    yield start
    for user in users:
        user.quit()
        user.window.deleteLater()


@pytest.fixture
def song(tmp_path):
    """Writes a float WAV file into the library."""

    def song(name="song.wav", seconds=1.0, seed=0):
        path = tmp_path / "library" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, music(round(seconds * 44100), seed=seed).T, 44100, "FLOAT")
        return path

    return song


@pytest.fixture
def stem_file(tmp_path):
    """A lossless Stem file of two seconds, and its four stems."""
    from stemsep.formats.stem.writer import StemFormat
    from tests.support.stem_files import write_stem_file

    stems = [music(88200, seed=seed) * (seed + 1) / 8 for seed in range(4)]
    path = tmp_path / "bought.stem.mp4"
    tracks = [[each] for each in (sum(stems), *stems)]
    write_stem_file(path, tracks, StemFormat(codec="alac", alac_bits=24))
    return path, stems


@pytest.fixture
def dragged(monkeypatch):
    """The files of each drag out of the window."""
    from PyQt6.QtGui import QDrag

    def note(drag, _):
        drags.append([Path(url.toLocalFile()) for url in drag.mimeData().urls()])

    drags = []
    monkeypatch.setattr(QDrag, "exec", note)
    monkeypatch.setattr("stemsep_gui.reveal._button_is_down", lambda: True)
    return drags
