"""The Linux app's scripts, around a stand-in for its Python that prints how it was called."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the app is for Linux")

CHECKOUT = Path(__file__).parents[2]
LINUX = CHECKOUT / "packaging/linux"


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "DJ Café $100%"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return home


@pytest.fixture
def download(tmp_path):
    app = tmp_path / "download"
    shutil.copytree(LINUX, app / "share")
    shutil.copy(CHECKOUT / "gui/stemsep_gui/look/stemsep.svg", app / "share")
    shutil.copy(LINUX / "install", app)
    (app / "bin").mkdir()
    shutil.copy(LINUX / "launcher", app / "bin/stemsep")
    (app / "bin/stemsep-gui").symlink_to("stemsep")
    python = app / "python/bin/python3"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\nprintf "%s|" "$@" "$PYTHONPATH"\n')
    python.chmod(0o755)
    return app


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_install_upgrade_and_remove(home, download, monkeypatch):
    app = home / ".local/lib/stemsep"
    run(download / "install")
    (app / "from an older release").touch()
    run(download / "install")
    assert not (app / "from an older release").exists()
    shutil.rmtree(download)
    run(app / "install")  # must not destroy itself

    monkeypatch.setenv("PYTHONPATH", "elsewhere")
    assert run(home / ".local/bin/stemsep", "a b.mp3") == "-P|-m|stemsep|a b.mp3||"
    assert run(home / ".local/bin/stemsep-gui") == "-P|-m|stemsep_gui||"

    queue = home / ".local/share/stemsep/queue"
    queue.parent.mkdir()
    queue.touch()
    run(app / "install", "--remove")
    left = {Path(folder, name) for folder, _, names in os.walk(home) for name in names}
    assert {path for path in left if path.name != "mimeinfo.cache"} == {queue}


def test_another_install_is_left_alone(home, download):
    other = home / ".local/bin/stemsep"
    other.parent.mkdir(parents=True)
    other.write_text("another")
    with pytest.raises(subprocess.CalledProcessError) as caught:
        run(download / "install")
    assert "another install" in caught.value.stderr
    assert other.read_text() == "another"


@pytest.mark.skipif(not shutil.which("desktop-file-validate"), reason="needs desktop-file-utils")
def test_the_menu_entry_is_valid_and_opens_audio(home, download):
    run(download / "install")
    applications = home / ".local/share/applications"
    assert run("desktop-file-validate", applications / "stemsep.desktop") == ""
    assert "audio/flac=stemsep.desktop;" in (applications / "mimeinfo.cache").read_text()


@pytest.mark.skipif(not shutil.which("appstreamcli"), reason="needs appstream")
def test_the_appstream_data_is_valid():
    command = ["appstreamcli", "validate", "--no-net", LINUX / "stemsep.metainfo.xml"]
    report = subprocess.run(command, capture_output=True, text=True).stdout
    assert "Validation" in report
    faults = [line for line in report.splitlines() if line.startswith(("E:", "W:"))]
    assert [fault for fault in faults if "url-homepage-missing" not in fault] == []  # we have none
