"""The application around the window."""

import gc
import logging
import signal
import sys
from pathlib import Path
from types import TracebackType

from PyQt6.QtCore import Qt, QTimer
from PyQt6.QtWidgets import QApplication

from stemsep.errors import StemsepError
from stemsep_gui.background import Problem
from stemsep_gui.instance import Instance
from stemsep_gui.look import theme
from stemsep_gui.window import Window

# Qt calls into Python many times for each frame, and each call may wait this long for the GIL.
SWITCH_INTERVAL = 0.0002


def new_application() -> QApplication:
    sys.setswitchinterval(SWITCH_INTERVAL)
    app = QApplication(sys.argv[:1])
    app.setApplicationName("stemsep")
    app.setDesktopFileName("stemsep")
    app.setQuitOnLastWindowClosed(False)  # work is wound up after the window has gone
    theme.apply(app)
    gc.freeze()  # a full collection would look through every module, and hold up the window
    return app


def run(paths: list[Path]) -> int:
    app, instance = new_application(), Instance()
    try:
        if not instance.claim(paths):
            return 0
    except (StemsepError, OSError) as error:
        print(Problem.of(error).cause, file=sys.stderr)
        return 1
    window = Window()

    def come_forward(paths: list[Path]) -> None:
        window.setWindowState(window.windowState() & ~Qt.WindowState.WindowMinimized)
        window.raise_()
        window.activateWindow()
        window.open_paths(paths)

    def report(
        kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """Without a hook, PyQt aborts the process, and the music and the queue with it."""
        sys.__excepthook__(kind, error, trace)
        logging.getLogger(__name__).error("An unexpected error", exc_info=error)
        window.workspace.background.failed.emit(Problem.of(error))

    sys.excepthook = report
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: QTimer.singleShot(0, window.close_without_asking))
    instance.received.connect(come_forward)
    window.ended.connect(app.exit)
    window.show()
    window.start(paths)
    try:
        return app.exec()
    finally:
        instance.release()
