"""Shows the state of the stems in the output folder, and trashes those of deleted tracks."""

from collections import Counter

from PyQt6.QtWidgets import QTreeWidget, QTreeWidgetItem, QWidget

from stemsep.app.upkeep import STATES, Pruned, TrackStatus, prune, survey
from stemsep.errors import counted
from stemsep_gui.background import Problem
from stemsep_gui.dialogs.common import Dialog, Question
from stemsep_gui.look.controls import STRETCH, Button, Paragraph, row
from stemsep_gui.look.theme import Ink
from stemsep_gui.workspace import Workspace

WORDS = {
    "current": "Up to date",
    "stale": "Track changed",
    "missing": "Stems missing",
    "edited": "Edited by you",
    "orphaned": "Track deleted",
    "superseded": "Another song in its place",
    "unreachable": "Track out of reach",
}


class UpkeepDialog(Dialog):
    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent, "Check the stems", 720)
        self.resize(720, 460)
        self._workspace, self._out = workspace, workspace.preferences.choices.out
        self._tracks: list[TrackStatus] = []
        self.summary, self.outcome = Paragraph(f"Looking at {self._out}…"), Paragraph("", Ink.TEXT)
        self.list = QTreeWidget()
        self.list.setHeaderLabels(["Track", "State", "Details"])
        self.list.setAccessibleName("Tracks whose stems are not up to date")
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setColumnWidth(0, 260)
        self.list.setColumnWidth(1, 140)
        self.bring_up = Button("Update", self._update)
        self.trash = Button("Move to the Trash…", self._ask_to_prune)
        buttons = row(self.bring_up, self.trash, STRETCH, self.main_button("Close"))
        self.lay_out(self.summary, self.list, self.outcome, buttons)
        self._look()
        self.finished.connect(lambda: self._task.cancel())

    def _look(self) -> None:
        self._set_tracks([])
        self._task = self._workspace.background.run(
            lambda task: survey(self._out, task.cancelled), self._show, self._fail
        )

    def _show(self, tracks: list[TrackStatus]) -> None:
        counts = Counter(track.state for track in tracks)
        states = [f"{WORDS[state]}: {counts[state]}." for state in STATES if counts[state]]
        self.summary.setText(" ".join(states) or f"{self._out} holds no stems from this computer.")
        self._set_tracks([track for track in tracks if track.state != "current"])

    def _set_tracks(self, tracks: list[TrackStatus]) -> None:
        self._tracks = tracks
        self.list.clear()
        self.list.addTopLevelItems(
            QTreeWidgetItem([track.source.name, WORDS[track.state], ", ".join(track.details)])
            for track in tracks
        )
        self.bring_up.setEnabled(any(track.state in ("stale", "missing") for track in tracks))
        self.trash.setEnabled(any(track.state == "orphaned" for track in tracks))

    def _fail(self, problem: Problem) -> None:
        self.summary.setText(problem.cause)

    def _update(self) -> None:
        behind = (track.source for track in self._tracks if track.state in ("stale", "missing"))
        self._workspace.intake.add(list(dict.fromkeys(behind)))
        self.accept()

    def _ask_to_prune(self) -> None:
        deleted = {track.source for track in self._tracks if track.state == "orphaned"}
        text = (
            f"The stems of {counted(len(deleted), 'deleted track')} go to the system's trash. "
            "Files whose audio, cues or tags you have edited stay."
        )
        question = Question(self, "Move to the trash?", text, "Move")
        question.accepted.connect(self._prune)
        question.present()

    def _prune(self) -> None:
        tracks = self._tracks
        self.trash.setEnabled(False)
        self._task = self._workspace.background.run(
            lambda task: prune(self._out, tracks, cancel=task.cancelled), self._pruned, self._fail
        )

    def _pruned(self, results: list[Pruned]) -> None:
        trashed = sum(len(result.trashed) for result in results)
        lines = [f"Moved {counted(trashed, 'file')} to the trash."]
        if spared := sum(len(result.spared) for result in results):
            lines.append(f"Kept {counted(spared, 'edited file')}.")
        lines += [error for result in results for error in result.errors]
        self.outcome.setText(" ".join(lines))
        self._workspace.missing_files.look()
        self._look()
