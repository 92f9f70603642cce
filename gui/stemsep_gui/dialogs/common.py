"""What the dialogs share: their frame, a question, and a failure with details to copy."""

from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QWidget

from stemsep_gui.background import Problem
from stemsep_gui.look import icons
from stemsep_gui.look.controls import STRETCH, Button, Item, Label, Paragraph, column, row
from stemsep_gui.look.theme import Ink, caption_font, font


class Dialog(QDialog):
    def __init__(self, parent: QWidget, title: str, width: int = 480) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(width)
        self.heading = Paragraph(title, Ink.TEXT, font(17, 600))

    def lay_out(self, *items: Item) -> None:
        self.setLayout(column(self.heading, *items, spacing=12, margins=(24, 20)))

    def present(self) -> None:
        """Show it over its parent without waiting, and delete it once it is closed."""
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.open()

    def main_button(self, text: str) -> Button:
        button = Button(text, self.accept, "primary")
        button.setDefault(True)
        return button


class Question(Dialog):
    """`accepted` is the answer yes."""

    def __init__(
        self, parent: QWidget, title: str, text: str, yes: str, no: str = "Cancel"
    ) -> None:
        super().__init__(parent, title)
        self.yes, self.no = self.main_button(yes), Button(no, self.reject)
        self.lay_out(Paragraph(text), 8, row(STRETCH, self.no, self.yes))
        self.no.setVisible(bool(no))
        self.yes.setFocus()
        self.resize(self.minimumWidth(), self.heightForWidth(self.minimumWidth()))


class Details(Dialog):
    def __init__(self, parent: QWidget, title: str, problem: Problem) -> None:
        super().__init__(parent, title, 620)
        text = QPlainTextEdit(problem.details)
        text.setReadOnly(True)
        text.setTabChangesFocus(True)
        text.setFont(font(11))
        text.setAccessibleName("Details")
        report = f"{problem.cause}\n\n{problem.details}"
        self.copy = Button("Copy details", lambda: copy_text(report))
        buttons = row(self.copy, STRETCH, self.main_button("Close"))
        self.lay_out(Paragraph(problem.cause, Ink.TEXT), text, buttons)


class Badge(QWidget):
    """An icon on its own."""

    def __init__(self, name: str, ink: str, size: int = 18) -> None:
        super().__init__()
        self._name, self._ink = name, ink
        self.setFixedSize(size, size)

    def change(self, name: str, ink: str) -> None:
        self._name, self._ink = name, ink
        self.update()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            icons.paint(painter, self._name, QRectF(self.rect()), self._ink, self.width())


def caption(text: str) -> Label:
    return Label(text.upper(), Ink.FAINT, caption_font())


def copy_text(text: str) -> None:
    if clipboard := QApplication.clipboard():
        clipboard.setText(text)


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}." if clause else ""
