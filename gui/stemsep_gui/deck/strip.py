"""One stem's channel: name, mute, solo, fader and the handle that drags it out."""

from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PyQt6.QtWidgets import QApplication, QWidget

from stemsep.audio.stem_file.metadata import StemLabel
from stemsep_gui.deck.fader import Fader, decibels
from stemsep_gui.deck.mixer import Mixer
from stemsep_gui.look.controls import RIGHT, STRETCH, Button, Label, Line, column, row
from stemsep_gui.look.theme import MARGIN, Ink, color, font
from stemsep_gui.signals import Signal

WIDTH = 236


class DragHandle(Button):
    """Dragging it takes a file out of the window. A click shows the file in its folder."""

    dragged = Signal()

    def __init__(self, text: str = "") -> None:
        super().__init__(text, kind="plain" if text else "quiet")
        self.with_icon("drag")
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self._pressed_at: QPoint | None = None

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        self._pressed_at = event.pos() if event else None
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        if not event or self._pressed_at is None:
            return
        if (event.pos() - self._pressed_at).manhattanLength() >= QApplication.startDragDistance():
            self._pressed_at = None
            self.setDown(False)
            self.dragged.emit()


class Strip(QWidget):
    def __init__(self, stem: str, label: StemLabel, mixer: Mixer) -> None:
        super().__init__()
        self._stem, self._ink, self._mixer = stem, label.color, mixer
        self._index = list(mixer.channels).index(stem)
        self._heard = True
        self._name = Line(label.name, face=font(13, 600))
        self.mute = self._switch("mute", "muted", f"Mute {label.name} ({self._index + 1})")
        self.solo = self._switch("solo", "solo", f"Solo {label.name} (Alt+{self._index + 1})")
        self.handle = DragHandle()
        self.handle.setObjectName("handle")
        self.handle.described(f"Drag {label.name} into another program, or click to show its file")
        self.fader = Fader(label.color)
        self.fader.setAccessibleName(f"{label.name} level")
        self.fader.valueChanged.connect(lambda: mixer.adjust(stem, gain=self.fader.gain))
        self._value = Label(ink=Ink.FAINT, face=font(11))
        self._value.setFixedWidth(36)
        self._value.setAlignment(RIGHT)
        top = row(5, self._name, self.mute, self.solo, self.handle, spacing=4)
        rows = column(STRETCH, top, row(self.fader, self._value, 3, spacing=0), STRETCH, spacing=3)
        rows.setContentsMargins(MARGIN - 5, 1, 8, 1)
        self.setLayout(rows)
        self.setFixedWidth(WIDTH)
        mixer.changed.connect(self._show_channel)
        self._show_channel()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), color(Ink.PANEL))
            painter.fillRect(0, 0, self.width(), 1, color(Ink.LINE))
            edge = color(self._ink, 1 if self._heard else 0.25)
            painter.fillRect(0, 1, 3, self.height() - 1, edge)

    def _switch(self, name: str, field: str, description: str) -> Button:
        button = Button(name[0].upper(), lambda: self._mixer.toggle(self._index, field))
        button.setObjectName(name)
        button.setCheckable(True)
        return button.described(description)

    def _show_channel(self) -> None:
        if (channel := self._mixer.channels.get(self._stem)) is None:
            return
        self._heard = self._mixer.gains[list(self._mixer.channels).index(self._stem)] > 0
        self.mute.setChecked(channel.muted)
        self.solo.setChecked(channel.solo)
        self.fader.set_gain(channel.gain)
        self._value.setText(decibels(channel.gain))
        self._name.set_ink(Ink.TEXT if self._heard else Ink.FAINT)
        self.update()
