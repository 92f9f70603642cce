"""One line of news or trouble, which never takes the keyboard or stops the music."""

from collections.abc import Callable
from pathlib import Path

from PyQt6.QtWidgets import QFrame

from stemsep.app.libraries import Report
from stemsep.errors import counted
from stemsep_gui.background import Problem, single_shot
from stemsep_gui.dialogs.common import Badge, Details
from stemsep_gui.look.controls import Button, Paragraph, row
from stemsep_gui.look.theme import MARGIN, Ink
from stemsep_gui.reveal import reveal

BRIEFLY = 8000  # milliseconds
LONGEST = 500  # characters; the details hold the rest


class Notice(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("notice")
        self._problem: Problem | None = None
        self._heading = ""  # of its details
        self._path: Path | None = None
        self._offered: Callable[[], object] | None = None
        self._badge = Badge("done", Ink.GOOD)
        self.text = Paragraph(ink=Ink.TEXT)
        self._details = Button("Details", self._show_details)
        self._show = Button("Show in folder", self._reveal).with_icon("folder")
        self.offer = Button("", self._take_offer)
        close = Button("", self.hide, "quiet").with_icon("close").described("Dismiss")
        buttons = self.offer, self._details, self._show, close
        layout = row(self._badge, self.text, *buttons, margins=(MARGIN, 6))
        layout.setStretchFactor(self.text, 1)
        self.setLayout(layout)
        self._timer = single_shot(self, self.hide)
        self.hide()

    def tell_problem(self, problem: Problem) -> None:
        self._tell(problem.cause, ("failed", Ink.BAD), None, problem)

    def tell_busy(self, text: str) -> None:
        self._tell(text, ("waiting", Ink.ACCENT), None)

    def tell_saved(self, text: str, path: Path) -> None:
        self._tell(text, ("done", Ink.GOOD), path)
        self._timer.start(BRIEFLY)

    def tell_undoable(self, text: str, undo: Callable[[], object]) -> None:
        self._tell(text, ("done", Ink.GOOD), None)
        self.make_offer("Undo", undo)
        self._timer.start(BRIEFLY)

    def tell_warning(self, text: str) -> None:
        self._tell(text, ("warning", Ink.ACCENT), None)

    def make_offer(self, label: str, act: Callable[[], object]) -> None:
        """Add a button to what was just told."""
        self._offered = act
        self.offer.setText(label)
        self.offer.setAccessibleName(label)
        self.offer.show()

    def offers(self, act: Callable[[], object]) -> bool:
        return self._offered == act and not self.isHidden()

    def withdraw(self, act: Callable[[], object]) -> None:
        """Hide the notice, if it still offers this."""
        if self.offers(act):
            self.hide()

    def tell_playlists(self, report: Report) -> None:
        details = [*report.errors, *report.warnings]
        hint = [f"Details has {counted(len(details), 'note')}."] if details else []
        text = " ".join([*report.steps(whole_path=False), *report.gaps(), *hint])
        details += (f"Still the original: {name}" for name in report.originals)
        details += (f"Left out: {name}" for name in report.left_out)
        problem = Problem(text, "\n".join(details)) if details or len(text) > LONGEST else None
        badge = ("warning", Ink.ACCENT) if report.gaps() else ("done", Ink.GOOD)
        self._tell(text, badge, next(iter(report.to_import), None), problem)
        self._heading = "About these playlists"

    def _tell(
        self, text: str, badge: tuple[str, str], path: Path | None, problem: Problem | None = None
    ) -> None:
        self._timer.stop()
        self._path, self._problem, self._offered = path, problem, None
        self._heading = "What went wrong"
        self.offer.hide()
        self._badge.change(*badge)
        self.text.setText(text if len(text) <= LONGEST else f"{text[:LONGEST]}…")
        self._show.setVisible(path is not None)
        self._details.setVisible(problem is not None)
        self.show()

    def _take_offer(self) -> None:
        self.hide()
        if self._offered:
            self._offered()

    def _show_details(self) -> None:
        if self._problem:
            Details(self, self._heading, self._problem).present()

    def _reveal(self) -> None:
        if self._path:
            reveal(self._path)
