"""The command line: arguments in, progress and messages out."""

import atexit
import gc
import os
import signal
import sys
from contextlib import closing

from stemsep.cli.console import say
from stemsep.cli.streams import guarded_streams
from stemsep.errors import Cancelled, StemsepError, UsageError

__all__ = ["main"]

INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    # NumPy multiplies no large matrices here, yet its threads would spin on every core at import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or Python looks through every module for garbage as it ends
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, _hang_up)
    with guarded_streams():
        try:
            _run(arguments)
        except StemsepError as error:
            say(str(error), "error")
            sys.exit(2 if isinstance(error, UsageError) else 1)
        except (KeyboardInterrupt, Cancelled):
            sys.exit(INTERRUPTED)


def _hang_up(number: int, _: object) -> None:
    # Both the shell and the terminal send one, and the second must not end the clean-up.
    signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(arguments: list[str] | None) -> None:
    from stemsep.app.log import NoticeRelay, logging_to_file, take_debug_flag
    from stemsep.cli.app import app  # in here, since Ctrl-C may come during the imports

    debug = take_debug_flag(sys.argv if arguments is None else arguments)
    notices = NoticeRelay(lambda text, warns: say(text, "warning" if warns else "note"))
    with logging_to_file(debug=debug), closing(notices):
        app(arguments, prog_name="stemsep")  # given None, it expands wildcards on Windows
