"""Runs the command line."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from io import StringIO

from stemsep.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def results(self):
        return [json.loads(line) for line in self.out.splitlines()]


def stemsep(*arguments):
    """In this process, which saves the imports. The worker is a real one all the same."""
    out, err, handler = StringIO(), StringIO(), signal.getsignal(signal.SIGTERM)
    try:
        with redirect_stdout(out), redirect_stderr(err):
            main([str(argument) for argument in arguments])
    except SystemExit as end:
        return Outcome(end.code or 0, out.getvalue(), err.getvalue())
    finally:
        signal.signal(signal.SIGTERM, handler)


@contextmanager
def hearing_ctrl_c():
    """A shell's background job ignores Ctrl-C, and so would every process that it starts."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def spawn(*arguments, **options):
    command = [sys.executable, "-m", "stemsep", *map(str, arguments)]
    with hearing_ctrl_c():
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
        )
