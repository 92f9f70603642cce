"""`--json` on a terminal, into a closed pipe, and onto a full disk."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from stemsep.cli import display
from stemsep.progress import Progress
from tests.support.tracks import track


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def lines(self):
        """What stays on the screen. It knows the codes for "up" and "erase the line"."""
        rows, row = {}, 0
        for piece in re.split(r"(\x1b\[[0-9;?]*[A-Za-z]|\n|\r)", self.getvalue()):
            row += {"\n": 1, "\x1b[1A": -1}.get(piece, 0)
            if piece == "\x1b[2K":
                rows[row] = ""
            elif piece.isprintable():
                rows[row] = rows.get(row, "") + piece
        return [text for _, text in sorted(rows.items()) if text]


def test_the_progress_display_erases_no_line(monkeypatch):
    screen = Terminal()
    console = Console(file=screen, _environ={"TERM": "xterm"}, legacy_windows=False)
    monkeypatch.setattr(display, "console", lambda: console)
    monkeypatch.setattr(sys, "stdout", screen)
    sources = [Path("a"), Path("b")]
    with display.BatchDisplay(sources) as shown:
        for source in sources:
            shown.update(source, Progress("separate", 1, 2))
        for line in ("one", "two"):
            with shown.paused():
                print(line)
    assert screen.lines() == ["one", "two"]


def dry_run(stdout, folder):
    command = [sys.executable, "-m", "stemsep", track(folder / "a.wav"), "--dry-run", "--json"]
    run = subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, cwd=folder)
    return run.returncode, run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_one_sentence_and_a_closed_pipe_none(tmp_path):
    message = "Error: Cannot write to standard output: No space left on device.\n"
    with Path("/dev/full").open("w") as full:
        assert dry_run(full, tmp_path) == (1, message)
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        assert dry_run(closed, tmp_path) == (1, "")
