import os
import subprocess
import sys
from pathlib import Path

import pytest

from stemsep.system.paths import data_dir
from stemsep.system.staging import publishing, sweep

KILLED = """
import os, pathlib
from stemsep.system.staging import publishing
with publishing({"a": pathlib.Path("stick/song/a.wav")}):
    os._exit(0)
"""


@pytest.fixture(autouse=True)
def stick(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stick").mkdir()


def leftovers():
    return [path.suffix for path in (*Path().rglob("*.partial"), *data_dir().glob("claims/*"))]


def pull_while_writing(name):
    with pytest.raises(OSError), publishing({"a": Path(name)}):
        Path("stick").rename("pocket")


@pytest.mark.parametrize("killed", [True, False])
def test_a_partial_file_goes_once_its_drive_is_back(killed):
    if killed:
        subprocess.run([sys.executable, "-c", KILLED], check=True)
        Path("stick").rename("pocket")
    else:
        pull_while_writing("stick/song/a.wav")
    sweep()
    assert leftovers() == [".partial", ".path"]
    Path("pocket").rename("stick")
    sweep()
    assert leftovers() == []


def test_an_empty_mount_point_is_not_the_drive(monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: not Path("pocket").exists())
    pull_while_writing("stick/a.wav")
    Path("stick").mkdir()
    sweep()
    Path("stick").rmdir()
    Path("pocket").rename("stick")
    sweep()
    assert leftovers() == []


def test_a_drive_that_never_returns_is_forgotten():
    pull_while_writing("stick/a.wav")
    os.utime(next(data_dir().glob("claims/*")), (0, 0))
    sweep()
    assert leftovers() == [".partial"]


def test_a_file_that_is_being_written_is_not_swept():
    with publishing({"a": Path("stick/a.wav")}) as partial:
        partial["a"].write_text("whole")
        sweep()
    assert (Path("stick/a.wav").read_text(), leftovers()) == ("whole", [])


def test_a_killed_runs_empty_folders_go_and_older_ones_stay():
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    sweep()
    assert list(Path().rglob("*")) == [Path("stick")]


@pytest.mark.parametrize("text", [b"{}", b"{}\0\0x", b"{}\0\0\0\0"])
def test_a_note_with_no_count_of_folders_takes_only_its_file(text):
    subprocess.run([sys.executable, "-c", KILLED], check=True)
    (note,) = data_dir().glob("claims/*.path")
    note.write_bytes(text.replace(b"{}", os.fsencode(Path("stick/song/a.wav").resolve())))
    sweep()
    assert (leftovers(), Path("stick/song").is_dir()) == ([], True)
