"""The line above the lanes: what is loaded, the transport, the presets and the ways out."""

from pathlib import Path

from PyQt6.QtCore import QRectF, QSize
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import QWidget

from stemsep_gui.actions import Actions, menu_of
from stemsep_gui.deck.mixer import PRESETS
from stemsep_gui.deck.strip import DragHandle
from stemsep_gui.look.controls import (
    STRETCH,
    Button,
    Label,
    Line,
    Segments,
    action_button,
    column,
    row,
)
from stemsep_gui.look.icons import icon
from stemsep_gui.look.theme import MARGIN, Ink, font
from stemsep_gui.look.words import clock
from stemsep_gui.queue.covers import Covers
from stemsep_gui.queue.status import facts
from stemsep_gui.queue.track import Track


class Cover(QWidget):
    def __init__(self, covers: Covers) -> None:
        super().__init__()
        self.source: Path | None = None
        self._covers = covers
        self.setFixedSize(48, 48)
        covers.loaded.connect(self.update)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        if self.source:
            with QPainter(self) as painter:
                self._covers.paint(painter, QRectF(self.rect()), self.source)


class Header(QWidget):
    def __init__(self, actions: Actions, covers: Covers) -> None:
        super().__init__()
        self._cover = Cover(covers)
        self.title = Line(face=font(17, 600))
        self._facts = Line(ink=Ink.DIM, face=font(12))
        self.play = action_button(actions.deck.play, "play", kind="plain")
        self.play.setObjectName("play")
        self.play.setIconSize(QSize(20, 20))
        self._time = Label(face=font(20, 500))
        self._time.setAccessibleName("Position")
        self.presets = Segments("Presets", PRESETS)
        self.handle = DragHandle("Stem file")
        self.handle.described("Drag the Stem file into Traktor or a folder, or click to show it")
        export = Button("Export").with_icon("export")
        mixes = [actions.export_mix, actions.export_loop]
        export.setMenu(menu_of(self, list(actions.export_as.values()), mixes, [actions.reveal]))
        names = column(STRETCH, self.title, self._facts, STRETCH, spacing=2)
        rewind, loop = (
            action_button(actions.deck.rewind, "rewind"),
            action_button(actions.deck.loop, "loop"),
        )
        transport = row(rewind, self.play, loop, 6, self._time, spacing=6)
        layout = row(self._cover, 4, names, transport, 16, self.presets, 8, self.handle, export)
        layout.setContentsMargins(MARGIN, 0, MARGIN, 0)
        self.setLayout(layout)
        self.setFixedHeight(72)

    def show_track(self, track: Track | None) -> None:
        self._cover.source = track.source if track else None
        self._cover.update()
        self.title.setText(track.title if track else "")
        self._facts.setText("  ·  ".join(facts(track)) if track else "")
        self._facts.setVisible(bool(self._facts.text()))
        self.handle.setEnabled(bool(track and track.stem_file))

    def show_playing(self, playing: bool) -> None:
        self.play.setIcon(icon("pause" if playing else "play", Ink.BACK))

    def show_time(self, seconds: float, length: float) -> None:
        """As wide as the track's end, so that nothing moves when a digit is added."""
        widest = self._time.fontMetrics().horizontalAdvance(clock(length, tenths=True))
        self._time.setFixedWidth(widest + 2)
        self._time.set_ink(Ink.TEXT if length else Ink.HOVER)
        self._time.setText(clock(seconds, tenths=True))
