"""The Queue menu: what each action does to the selected rows, and when it applies."""

from functools import partial

from PyQt6.QtCore import QObject, QPoint, Qt

from stemsep_gui.actions import Actions, menu_of
from stemsep_gui.background import Problem
from stemsep_gui.dialogs.common import Details, Question
from stemsep_gui.look.words import counted
from stemsep_gui.queue.track import State, Track
from stemsep_gui.queue.view import QueueView
from stemsep_gui.reveal import reveal
from stemsep_gui.workspace import Workspace


class QueueCommands(QObject):
    def __init__(self, view: QueueView, workspace: Workspace, actions: Actions) -> None:
        super().__init__()
        self._view, self._workspace, self._actions = view, workspace, actions
        model, runner = workspace.model, workspace.runner
        commands = {
            actions.run: lambda: runner.set_paused(not runner.paused),
            actions.next: self._separate_next,
            actions.up: partial(view.shift_selected, down=False),
            actions.down: partial(view.shift_selected, down=True),
            actions.cancel: lambda: runner.cancel(view.selected),
            actions.retry: lambda: self._enqueue(view.selected),
            actions.replace: self._ask_to_replace,
            actions.details: self._show_details,
            actions.reveal: self._reveal,
            actions.remove: self._remove,
            actions.remove_finished: lambda: workspace.remove(model.in_state(State.DONE)),
            actions.select_all: view.selectAll,
        }
        for kind, action in actions.export_as.items():
            commands[action] = partial(self._export, kind)
        for action, command in commands.items():
            action.triggered.connect(lambda _, command=command: command())
        self._menu = menu_of(
            view,
            [actions.next, actions.cancel, actions.retry, actions.details],
            list(actions.export_as.values()),
            [actions.reveal, actions.remove],
        )
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        view.customContextMenuRequested.connect(self._show_menu)
        for signal in (view.selection_changed, model.edited, runner.changed):
            signal.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        actions, selected, current = self._actions, self._view.selected, self._view.current
        states = {track.state for track in selected}
        separable = any(map(_is_separable, selected))
        for action, applies in {
            actions.next: State.WAITING in states,
            actions.up: selected,
            actions.down: selected,
            actions.cancel: states & {State.WAITING, State.WORKING},
            actions.retry: separable and states - {State.WAITING, State.WORKING},
            actions.replace: separable,
            actions.details: current and (current.problem or current.warnings),
            actions.reveal: current,
            actions.remove: selected,
            **dict.fromkeys(actions.export_as.values(), separable),
        }.items():
            action.setEnabled(bool(applies))
        word = "Start" if self._workspace.runner.paused else "Pause"
        actions.run.setText(f"&{word}")
        actions.run.setIconText(f"{word} separating")

    def _show_menu(self, position: QPoint) -> None:
        self._menu.popup(self._view.mapToGlobal(position))

    def _separate_next(self) -> None:
        model = self._workspace.model
        chosen = [track for track in self._view.selected if track.state == State.WAITING]
        model.move(chosen, next(iter(model.in_state(State.WAITING)), None))
        self._workspace.runner.set_paused(False)

    def _enqueue(self, tracks: list[Track], kind: str | None = None, force: bool = False) -> None:
        runner = self._workspace.runner
        if not runner.busy and not self._workspace.model.in_state(State.WAITING):
            runner.set_paused(False)  # a pause with nothing behind it holds nothing back
        runner.enqueue(list(filter(_is_separable, tracks)), kind, force)

    def _export(self, kind: str) -> None:
        self._enqueue(self._view.selected, kind)

    def _ask_to_replace(self) -> None:
        tracks = self._view.selected
        text = (
            f"The files of {counted(len(tracks), 'track')} are written again, even if they were "
            "edited or are not from stemsep. The tracks themselves are never changed."
        )
        question = Question(self._view, "Replace files?", text, "Replace")
        question.accepted.connect(lambda: self._enqueue(tracks, force=True))
        question.present()

    def _show_details(self) -> None:
        if track := self._view.current:
            problem = track.problem or Problem(" ".join(track.warnings), str(track.source))
            Details(self._view, track.title, problem).present()

    def _reveal(self) -> None:
        if track := self._view.current:
            reveal(track.output or track.source)

    def _remove(self) -> None:
        """The selection moves on to the row that takes their place."""
        model, row = self._workspace.model, self._view.currentIndex().row()
        self._workspace.remove(self._view.selected)
        if model.shown and self._view.current is None:
            self._view.setCurrentIndex(model.index(min(max(row, 0), len(model.shown) - 1)))


def _is_separable(track: Track) -> bool:
    return track.state != State.WORKING and track.source != track.stem_file
