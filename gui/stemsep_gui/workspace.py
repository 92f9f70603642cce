"""Everything behind the window, joined up: the queue, its file, its runner and the settings."""

from collections.abc import Collection
from functools import partial

from PyQt6.QtCore import QObject, pyqtSignal

from stemsep.app.log import NoticeRelay
from stemsep.app.playback import forget_old_stems
from stemsep.app.session import sweep
from stemsep.app.window_files import queue_path
from stemsep.errors import counted
from stemsep_gui.background import Background, Problem, Task, single_shot
from stemsep_gui.look.words import for_the_window
from stemsep_gui.preferences import Preferences
from stemsep_gui.queue import saved
from stemsep_gui.queue.corrections import Corrections
from stemsep_gui.queue.covers import Covers
from stemsep_gui.queue.history import History
from stemsep_gui.queue.intake import Intake
from stemsep_gui.queue.model import QueueModel
from stemsep_gui.queue.playlists import Playlists
from stemsep_gui.queue.row import Row, State
from stemsep_gui.queue.work.analyzer import Analyzer
from stemsep_gui.queue.work.engine_loader import EngineLoader
from stemsep_gui.queue.work.missing_files import MissingFiles
from stemsep_gui.queue.work.runner import Runner

SAVE_AFTER = 500  # milliseconds


class Workspace(QObject):
    restored = pyqtSignal()  # the last session's queue is back
    store_cleared = pyqtSignal()
    noticed = pyqtSignal(str)  # something that is no one track's result

    def __init__(self) -> None:
        super().__init__()
        self.background = Background()
        self.preferences = Preferences()
        self.model = QueueModel()
        self.history = History(self.model)
        self.covers = Covers(self.background)
        self.engine_loader = EngineLoader(self.preferences, self.background)
        self.runner = Runner(self.model, self.engine_loader, self.preferences, self.background)
        self.intake = Intake(self.model, self.preferences, self.background)
        self.playlists = Playlists(self.model, self.preferences, self.background)
        self.corrections = Corrections(self.model, self.background)
        self.analyzer = Analyzer(self.model, self.preferences, self.background)
        self.missing_files = MissingFiles(self.model, self.background)
        self._notices = NoticeRelay(lambda text, _: self.noticed.emit(for_the_window(text)))
        self.listened: Row | None = None  # its stems stay in the store
        self.compared: str | None = None  # so does this entry, a second model's stems of it
        self._may_save = False
        self._saving: Task | None = None
        self._save_timer = single_shot(self, self._save)
        self.model.edited.connect(self._save_soon)
        self.preferences.failed.connect(self.background.failed)
        self.runner.warned.connect(self.background.failed)
        self.runner.settled.connect(self._trim_store)
        self.runner.settled.connect(lambda: self.intake.describe())
        self.runner.settled.connect(lambda row: self.analyzer.want([row]))
        self.intake.opened.connect(self.analyzer.want)  # Stem files
        self.runner.settled.connect(lambda row: self.corrections.recall([row]))
        self.intake.opened.connect(self.corrections.recall)
        self.corrections.noticed.connect(self.noticed)

    def start(self) -> None:
        self.background.run(lambda task: saved.read_queue(), self._restore, self._start_unsaved)
        self.background.run(lambda task: sweep())
        if self.preferences.problem:
            self.background.failed.emit(Problem(self.preferences.problem))

    def remove(self, rows: Collection[Row]) -> None:
        """Removes rows from the queue. No file is touched."""
        self.runner.cancel(rows)
        self.model.remove(rows)

    def close(self) -> None:
        """Saves the queue and closes the session. The background must be idle."""
        self._save_timer.stop()
        self._notices.close()
        self.corrections.close()
        self.engine_loader.close()
        if self._may_save:
            saved.write_queue(self.model.tracks, self._requests())

    def _restore(self, last: saved.SavedQueue) -> None:
        # Opening the window must not start heavy work by itself.
        self.runner.set_paused(any(row.state == State.WAITING for row in last.tracks))
        self.playlists.requests = last.playlists
        self.model.append(last.tracks)
        self.corrections.adopt(last.tracks)
        self._may_save = True
        if last.damaged:
            lost, copy = counted(last.damaged, "row"), queue_path().with_suffix(".damaged")
            self.background.failed.emit(Problem(f"{lost} of the queue could not be read: {copy}"))
        self._begin()

    def _start_unsaved(self, problem: Problem) -> None:
        self.background.failed.emit(problem)
        self._begin()

    def _begin(self) -> None:
        self.intake.describe()
        self.missing_files.look()
        self.intake.follow_watch_folder()
        self.preferences.changed.connect(self.intake.follow_watch_folder)
        self.preferences.changed.connect(self._trim_store)
        self.restored.emit()
        self._trim_store()

    def _requests(self) -> list[dict[str, object]]:
        return [vars(request) for request in self.playlists.requests]

    def _save_soon(self) -> None:
        if self._may_save and not self._save_timer.isActive():
            self._save_timer.start(SAVE_AFTER)

    def _save(self) -> None:
        if self._saving and self._saving.running:
            self._save_soon()
        else:
            write = partial(saved.write_queue, list(self.model.tracks), self._requests())
            self._saving = self.background.run(lambda task: write())

    def _trim_store(self) -> None:
        needed = [self.listened, *self.model.in_state(State.WORKING)]
        spare = [row.entry for row in needed if row and row.entry]
        spare += filter(None, [self.compared])
        self.background.run(lambda task: forget_old_stems(self.preferences.store_gb, spare))
