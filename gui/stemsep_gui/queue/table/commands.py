"""The Queue menu: what each action does to the selected rows, and when it applies."""

from collections.abc import Callable
from functools import partial

from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QAction

from stemsep.app.queue import FolderGone
from stemsep.errors import counted
from stemsep_gui.actions import Actions, menu_of
from stemsep_gui.background import Problem
from stemsep_gui.dialogs.common import Details, Question
from stemsep_gui.frame.notice import Notice
from stemsep_gui.preferences import SPLITS
from stemsep_gui.queue.row import Row, State
from stemsep_gui.queue.table.view import QueueView
from stemsep_gui.reveal import drag_files, reveal
from stemsep_gui.workspace import Workspace


class QueueCommands:
    def __init__(
        self, view: QueueView, workspace: Workspace, actions: Actions, notice: Notice
    ) -> None:
        self._view, self._workspace, self._actions = view, workspace, actions
        model, runner = workspace.model, workspace.runner
        self._notice, self._history = notice, workspace.history
        self._gone: FolderGone | None = None
        commands: dict[QAction, Callable[[], object]] = {
            actions.run: lambda: runner.set_paused(not runner.paused),
            actions.next: self._separate_next,
            actions.up: partial(view.shift_selected, down=False),
            actions.down: partial(view.shift_selected, down=True),
            actions.cancel: lambda: runner.cancel(view.selected),
            actions.retry: lambda: self._enqueue(view.selected),
            actions.replace: self._ask_to_replace,
            actions.details: self._show_details,
            actions.reveal: self._reveal,
            actions.remove: self._remove_selected,
            actions.remove_finished: lambda: self._remove(model.in_state(State.DONE)),
            actions.undo: self._history.undo,
            actions.keep_order: lambda: self._history.do("Sort", model.keep_sorted_order),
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
        self._menu.addMenu(actions.key_menu)
        view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        view.customContextMenuRequested.connect(self._show_menu)
        runner.lost_folder.connect(self._offer_to_go_on)
        runner.changed.connect(lambda: None if runner.paused else notice.withdraw(self._go_on))
        self._history.rows_returned.connect(lambda back: view.select(back, view.current or back[0]))
        view.dragged_out.connect(self._drag_out)
        view.move_wanted.connect(self._move_selected)
        self._history.changed.connect(lambda: notice.withdraw(self._history.undo))
        for signal in (view.selection_changed, model.edited, runner.changed, self._history.changed):
            signal.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        actions, selected, current = self._actions, self._view.selected, self._view.current
        states = {row.state for row in selected}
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
            actions.undo: self._history.last,
            actions.keep_order: self._workspace.model.sorting,
            **{
                action: any(_is_separable(row, kind) for row in selected)
                for kind, action in actions.export_as.items()
            },
        }.items():
            action.setEnabled(bool(applies))
        actions.undo.setText(f"Undo {self._history.last}".strip())
        word = "Start" if self._workspace.runner.paused else "Pause"
        actions.run.setText(f"&{word}")
        actions.run.setIconText(f"{word} separating")

    def _show_menu(self, position: QPoint) -> None:
        self._menu.popup(self._view.mapToGlobal(position))

    def _separate_next(self) -> None:
        model = self._workspace.model
        chosen = [row for row in self._view.selected if row.state == State.WAITING]
        model.move(chosen, next(iter(model.in_state(State.WAITING)), None))
        self._workspace.runner.set_paused(False)

    def _enqueue(self, rows: list[Row], kind: str | None = None, force: bool = False) -> None:
        runner = self._workspace.runner
        if not runner.busy and not self._workspace.model.in_state(State.WAITING):
            runner.set_paused(False)  # a pause with nothing behind it holds nothing back
        runner.enqueue([row for row in rows if _is_separable(row, kind)], kind, force)

    def _export(self, kind: str) -> None:
        """Queues the selection as `kind` by the present settings, even a playlist's rows."""
        for row in self._view.selected:
            if row.state == State.DONE and _is_separable(row, kind):
                row.folder = row.settings = None
        self._enqueue(self._view.selected, kind)

    def _ask_to_replace(self) -> None:
        rows = self._view.selected
        text = (
            f"The files of {counted(len(rows), 'track')} are written again, even if they were "
            "edited or are not from stemsep. Such files are replaced whole; all others keep their "
            "tags and cues. The tracks themselves are never changed."
        )
        question = Question(self._view, "Replace files?", text, "Replace")
        question.accepted.connect(lambda: self._enqueue(rows, force=True))
        question.present()

    def _offer_to_go_on(self, gone: FolderGone) -> None:
        self._gone = gone
        self._notice.tell_warning(
            f"{str(gone).rstrip('.')}, so the queue is paused. Bring it back and press Start."
        )
        self._notice.make_offer(
            "Make it again" if gone.is_output else "Skip its tracks", self._go_on
        )

    def _go_on(self) -> None:
        if self._gone:
            self._workspace.runner.go_on_without(self._gone)

    def _show_details(self) -> None:
        if row := self._view.current:
            problem = row.problem or Problem(" ".join(row.warnings), str(row.source))
            Details(self._view, row.title, problem).present()

    def _reveal(self) -> None:
        if row := self._view.current:
            reveal(row.output or row.source)

    def _drag_out(self) -> None:
        """Drags each finished row's Stem file or, if it has none, its other files."""
        paths = []
        for row in self._view.selected:
            there = [path for path in row.outputs if path not in row.missing]
            if row.state == State.DONE:
                paths += there[:1] if row.stem_file in there else there
        drag_files(self._view, paths)

    def _move_selected(self, number: int) -> None:
        """Moves the selection before a row. If the list is sorted, the queue takes that order."""
        model, rows = self._workspace.model, self._view.selected
        before = model.shown[number] if number < len(model.shown) else None

        def move() -> None:
            model.keep_sorted_order()
            model.move(rows, before)

        self._history.do("Move", move)
        self._view.scrollTo(self._view.currentIndex())

    def _remove(self, rows: list[Row]) -> None:
        if rows:
            self._history.do("Remove", partial(self._workspace.remove, rows), rows)
            what = rows[0].title if len(rows) == 1 else counted(len(rows), "track")
            text = f"Removed {what} from the queue. No file was deleted."
            self._notice.tell_undoable(text, self._history.undo)

    def _remove_selected(self) -> None:
        """Removes the selected rows, and selects the one that takes their place."""
        model, row = self._workspace.model, self._view.currentIndex().row()
        self._remove(self._view.selected)
        if model.shown and self._view.current is None:
            self._view.setCurrentIndex(model.index(min(max(row, 0), len(model.shown) - 1)))


def _is_separable(row: Row, kind: str | None = None) -> bool:
    """Whether a row can be queued. A Stem file can only become separate files."""
    is_that_already = row.source == row.stem_file and (kind or row.kind) not in SPLITS
    return row.state != State.WORKING and not is_that_already
