import os
import shutil
import subprocess
import sys
import threading

import pytest
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QFileDialog,
    QLabel,
    QPlainTextEdit,
    QWidget,
)

from stemsep.backends.migraphx import background
from stemsep.settings.file import load_settings, settings_path
from stemsep_gui.launch import missing_library
from tests.doubles.machine import Machine
from tests.support.hub import point_at, serving


def texts(widget):
    return "\n".join(each.text() for each in widget.findChildren(QLabel) if each.isVisible())


@pytest.fixture
def radeon(own_folders, tmp_path_factory, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the doubles are those of a Linux machine")
    machine = Machine(tmp_path_factory.mktemp("machine"), monkeypatch)
    machine.add_gpu()
    machine.set_rocm("7.2.1")
    machine.without_webgpu()
    yield machine
    background.stop()


def test_settings_go_to_the_file_that_the_command_line_reads(start, song, tmp_path):
    with settings_path().open("a") as file:
        file.write("shifts = 1  # mine\n")
    user = start()
    user.press("Ctrl+,")
    dialog = user.dialog()
    dialog.out.line.setText(str(tmp_path / "elsewhere"))
    dialog.kind.choose("separate")
    dialog.format.choose("flac")
    dialog.model.choose("htdemucs_6s")
    dialog.quality.choose("fast")
    dialog.device.choose("cpu")
    dialog.watch.line.setText(str(tmp_path / "nowhere"))
    dialog.accept()
    assert "no such folder" in dialog.error.text()
    dialog.watch.line.clear()
    dialog.accept()

    settings = load_settings()
    assert (settings.output.format, settings.runtime.device) == ("flac", "cpu")
    assert settings.preset == "fast" and "# mine" in settings_path().read_text()
    user.drop(song())
    user.settle()
    assert len(list(tmp_path.glob("elsewhere/htdemucs_6s/song/*.flac"))) == 6
    user.press("6")
    assert user.deck.console.strips["piano"].mute.isChecked()
    for kind in ("stem", "separate"):
        user.click(user.window.toolbar.kinds.buttons[kind])
    assert load_settings().output.format == "flac"


@pytest.mark.usefixtures("pass_through")
def test_a_bad_settings_file_is_named_and_not_overwritten(start):
    settings_path().write_text("formt = 'mp3'\n")
    user = start()
    assert "did you mean format?" in user.window.notice.text.text()
    user.click(user.window.toolbar.kinds.buttons["pair"])
    assert settings_path().read_text() == "formt = 'mp3'\n"


def test_the_model_is_downloaded_with_cancel_and_retry(start, song, tiny_repo, monkeypatch):
    monkeypatch.delenv("STEMSEP_MODEL_DIR")
    release = threading.Event()
    with serving(tiny_repo) as hub:
        point_at(hub, monkeypatch)
        hub.in_transit = lambda data: data if len(data) < 1000 or release.wait(60) else b""
        user = start()
        banner = user.window.download
        user.drop(song())
        user.until(lambda: banner.isVisible() and user.workspace.engine_loader.download)
        user.click(banner.cancel)
        release.set()
        assert "cancelled" in banner.text.text() and user.tracks[0].state == "waiting"
        user.click(banner.retry)
        user.settle()
    assert user.tracks[0].state == "done" and not banner.isVisible()


def test_offline_the_banner_speaks_plainly_and_keeps_the_details(start, tiny_repo, monkeypatch):
    monkeypatch.delenv("STEMSEP_MODEL_DIR")
    with serving(tiny_repo) as hub:
        point_at(hub, monkeypatch)
    user = start()
    banner = user.window.download
    user.until(banner.retry.isVisible)
    assert "check the connection" in banner.text.text()
    assert not any(raw in banner.text.text() for raw in ("://", "Errno", "--repo"))
    user.click(banner.details)
    assert "Errno" in user.dialog().findChild(QPlainTextEdit).toPlainText()


@pytest.mark.usefixtures("pass_through")
def test_a_folder_stands_in_for_the_download(start, tiny_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("STEMSEP_MODEL_DIR", str(tmp_path))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tiny_repo))
    user = start()
    user.until(user.window.download.isVisible)
    assert "has no htdemucs.yaml" in user.window.download.text.text()
    hint = user.window.download.offline.text()
    assert "Bring htdemucs.yaml, 955717e8.safetensors from https://huggingface.co/" in hint
    user.click(user.window.download.links)
    assert QApplication.clipboard().text().splitlines()[1].endswith("/955717e8.safetensors")
    user.click(user.window.download.folder)
    user.until(lambda: user.workspace.engine_loader.session)
    assert load_settings().runtime.repo == tiny_repo and not user.window.download.isVisible()


def test_the_panel_gives_the_remedy_and_shows_what_it_would_install(radeon, start):
    user = start()
    user.until(lambda: "Set up your AMD GPU" in user.window.status.engine.text())
    user.click(user.window.status.engine)
    panel = user.window.gpu
    user.until(lambda: "What to do: press Set up AMD GPU." in texts(panel))
    assert "AMD Radeon AI PRO R9700, gfx1201, 32 GB · ROCm 7.2.1" in texts(panel)
    user.click(panel.set_up)
    assert "onnxruntime" in texts(user.dialog())
    user.click(user.dialog().no)
    assert not panel.busy


def test_the_panel_offers_cuda_for_an_nvidia_card(radeon, start):
    shutil.rmtree(radeon.root / "sys")
    radeon.add_nvidia()
    user = start()
    user.until(lambda: "Set up your NVIDIA GPU" in user.window.status.engine.text())
    user.click(user.window.status.engine)
    panel = user.window.gpu
    user.until(lambda: "What to do: press Set up NVIDIA GPU." in texts(panel))
    assert not panel.set_up.isVisible() and not panel.optimise.isVisible()
    user.click(panel.set_up_nvidia)
    assert "nvidia-cuda-nvrtc" in texts(user.dialog())
    user.click(user.dialog().no)


def test_a_compile_is_shown_in_plain_words_and_holds_nothing_up(radeon, start, song):
    radeon.install("1.23")
    radeon.fault("compile", "block")
    user = start()
    status, panel = user.window.status.engine, user.window.gpu
    user.drop(song())
    user.settle()
    user.until(lambda: "CPU meanwhile" in status.text())
    assert "Optimising for your AMD Radeon AI PRO R9700" in status.text()
    user.click(status)
    user.until(lambda: panel.report)
    user.click(panel.optimise)
    radeon.release()
    user.until(lambda: "is optimised for your GPU" in panel.message.text())
    user.until(lambda: "MIGraphX" in status.text() and "R9700" in status.text())


@pytest.mark.usefixtures("pass_through")
def test_every_control_has_a_name_and_no_label_takes_markup(start, stem_file):
    user = start()
    user.drop(stem_file[0])
    user.until(lambda: user.player.stems)
    user.press("Ctrl+,")
    user.dialog()
    for widget in user.window.findChildren(QWidget):
        inner = widget.parentWidget().focusProxy() or widget.focusProxy()
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.isVisible() and not inner:
            assert widget.accessibleName(), widget
        if isinstance(widget, QLabel):
            assert widget.textFormat() == Qt.TextFormat.PlainText
        if isinstance(widget, QAbstractButton) and widget.property("kind"):
            assert widget.focusPolicy() & Qt.FocusPolicy.TabFocus


@pytest.mark.parametrize(
    "failure, advice",
    [
        ("ModuleNotFoundError('PyQt6')", 'pip install ".[gui]"'),
        ("ImportError('libEGL.so.1: cannot open shared object file')", "apt install libegl1"),
    ],
)
def test_without_qt_it_says_what_to_install(tmp_path, failure, advice):
    (tmp_path / "PyQt6.py").write_text(f"raise {failure}")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-m", "stemsep_gui"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 1 and advice in run.stderr and "Traceback" not in run.stderr


@pytest.mark.parametrize(
    "library, package",
    [
        ("libxcb-cursor.so.0", "libxcb-cursor0"),
        ("libxkbcommon-x11.so.0", "libxkbcommon-x11-0"),
        ("libdbus-1.so.3", "libdbus-1-3"),
        ("libglib-2.0.so.0", "libglib2.0-0"),
    ],
)
def test_a_library_is_named_by_its_package(library, package):
    assert missing_library(f"{library}: cannot open shared object file").endswith(package)
