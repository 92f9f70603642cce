"""The command line: arguments in, progress and messages out."""

import io
import os
import signal
import sys

from stemsep.cli.console import say
from stemsep.errors import Cancelled, StemsepError, UsageError

__all__ = ["main"]

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    # A name that the console cannot show must not end a batch.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # NumPy multiplies no large matrices here, yet its threads would spin on every core at import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        _run(arguments)
    except StemsepError as error:
        say(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except (KeyboardInterrupt, Cancelled):
        sys.exit(INTERRUPTED)


def _run(arguments: list[str] | None) -> None:
    from stemsep.cli.app import app  # in here, since Ctrl-C may come during the imports
    from stemsep.system.log import logging_to_file, take_debug_flag

    with logging_to_file(debug=take_debug_flag(sys.argv if arguments is None else arguments)):
        app(arguments, prog_name="stemsep")  # given None, it expands wildcards on Windows
