"""The waveform lanes: click to seek, drag for a loop, scroll to zoom."""

from PyQt6.QtCore import QPointF, QRect, QRectF, Qt
from PyQt6.QtGui import (
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QPolygonF,
    QResizeEvent,
    QWheelEvent,
)
from PyQt6.QtWidgets import QSizePolicy, QWidget

from stemsep_gui.deck.backdrop import RULER, draw_backdrop
from stemsep_gui.deck.mixer import Mixer
from stemsep_gui.deck.timeline import Timeline
from stemsep_gui.deck.waveform import Waveform
from stemsep_gui.look.theme import Ink, color
from stemsep_gui.sound.player import Player
from stemsep_models import Samples

GRIP = 6  # pixels within which a loop's edge is caught, and a drag is still a click
SHORTEST_LOOP = 0.05  # seconds


class Lanes(QWidget):
    def __init__(self, player: Player, mixer: Mixer, timeline: Timeline) -> None:
        super().__init__()
        self._player, self._mixer, self._timeline = player, mixer, timeline
        self.waveform = Waveform(0, 0)
        self.region: tuple[int, int] | None = None  # it outlasts switching the loop off
        self._heard: list[bool] = []
        self._backdrop: QPixmap | None = None
        self._playhead = 0  # the frame at which it is drawn
        self._anchor: int | None = None  # the end of a region that stays put during a drag
        self._dragging = False
        self.setAccessibleName("Waveforms")
        self.setAccessibleDescription("Left and Right seek; I and O set the ends of the loop.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        timeline.changed.connect(self._redraw)
        mixer.changed.connect(self._follow_mixer)
        player.moved.connect(self._follow_player)
        player.changed.connect(self.update)

    def reset(self, stems: int, frames: int) -> None:
        self.waveform, self.region = Waveform(stems, frames), None
        self._redraw()

    def extend(self, peaks: Samples) -> None:
        self.waveform.extend(peaks)
        self._redraw()

    def set_region(self, one_end: int, other_end: int) -> None:
        """Loop between two frames, if they are far enough apart."""
        start, stop = sorted((one_end, other_end))
        long_enough = stop - start >= SHORTEST_LOOP * self._timeline.sample_rate
        self.region = (start, stop) if long_enough else None
        self._player.set_loop(self.region)

    def mousePressEvent(self, event: QMouseEvent | None) -> None:
        if event and event.button() == Qt.MouseButton.LeftButton:
            x = event.position().x()
            far_end = self._far_end(x)
            self._anchor = self._frame(x) if far_end is None else far_end
            self._dragging = far_end is not None

    def mouseMoveEvent(self, event: QMouseEvent | None) -> None:
        x = event.position().x() if event else 0
        if self._anchor is None:
            over_edge = self._far_end(x) is not None
            shapes = Qt.CursorShape
            self.setCursor(shapes.SizeHorCursor if over_edge else shapes.ArrowCursor)
        elif self._dragging or abs(x - self._x(self._anchor)) > GRIP:
            ends = self._anchor, self._frame(x)
            self._dragging, self.region = True, (min(ends), max(ends))
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent | None) -> None:
        if self._dragging and self.region:
            self.set_region(*self.region)
        elif self._anchor is not None:
            self._player.seek(self._anchor)
        self._anchor, self._dragging = None, False

    def wheelEvent(self, event: QWheelEvent | None) -> None:
        if not event:
            return
        timeline, across, along = self._timeline, event.angleDelta().x(), event.angleDelta().y()
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier or abs(across) > abs(along):
            timeline.scroll_to(timeline.start - (across or along) / 1200 * timeline.span)
        else:
            timeline.zoom(1.3 ** (along / 120), self._frame(event.position().x()))

    def keyPressEvent(self, event: QKeyEvent | None) -> None:
        if event and event.key() == Qt.Key.Key_Escape:
            self.set_region(0, 0)
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._redraw()

    def paintEvent(self, event: QPaintEvent | None) -> None:
        """The waveforms are drawn once; only the loop and the playhead are drawn each time."""
        scale = self.devicePixelRatioF()
        if self._backdrop is None or self._backdrop.devicePixelRatio() != scale:
            self._backdrop = QPixmap(self.size() * scale)
            self._backdrop.setDevicePixelRatio(scale)
            labels = self._player.stems.labels.values() if self._player.stems else ()
            inks = [
                color(label.color if heard else Ink.HOVER)
                for label, heard in zip(labels, self._heard, strict=False)
            ]
            draw_backdrop(self._backdrop, self._timeline, self.waveform, inks)
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._backdrop)
            if self.region:
                self._draw_region(painter, *map(self._x, self.region))
            self._draw_playhead(painter, self._x(self._playhead))

    def _draw_region(self, painter: QPainter, left: float, right: float) -> None:
        ink = Ink.ACCENT if self._player.loop or self._dragging else Ink.FAINT
        left, right = round(max(left, -GRIP)), round(min(right, self.width() + GRIP))
        if left <= right:
            painter.fillRect(QRectF(left, 0, right - left, self.height()), color(ink, 0.1))
            painter.fillRect(QRectF(left, 0, right - left, 3), color(ink))
            for x, inward in ((left, 0), (right - 1, -3)):
                painter.fillRect(QRectF(x, 0, 1, self.height()), color(ink, 0.8))
                painter.fillRect(QRectF(x + inward, 0, 4, 9), color(ink))

    def _draw_playhead(self, painter: QPainter, x: float) -> None:
        ink = color(Ink.TEXT)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(QRectF(x - 0.75, RULER - 4, 1.5, self.height()), ink)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(color(Ink.ACCENT) if self.hasFocus() else ink)
        corners = [QPointF(x - 5, RULER - 7), QPointF(x + 5, RULER - 7), QPointF(x, RULER)]
        painter.drawPolygon(QPolygonF(corners))

    def _redraw(self) -> None:
        self._backdrop = None
        self.update()

    def _follow_mixer(self) -> None:
        heard = [gain > 0 for gain in self._mixer.gains]
        if heard != self._heard:
            self._heard = heard
            self._redraw()

    def _follow_player(self) -> None:
        before, self._playhead = self._playhead, self._player.position
        # Turn the page with the playhead, unless the user has scrolled away from it.
        if self._anchor is None and (self._timeline.shows(before) or not self._player.playing):
            self._timeline.reveal(self._playhead)
        for frame in filter(self._timeline.shows, (before, self._playhead)):
            self.update(QRect(round(self._x(frame)) - 7, 0, 15, self.height()))

    def _far_end(self, x: float) -> int | None:
        """If `x` is on one edge of the region, the other edge."""
        for near, far in (self.region, self.region[::-1]) if self.region else ():
            if abs(self._x(near) - x) <= GRIP:
                return far
        return None

    def _x(self, frame: float) -> float:
        return (frame - self._timeline.start) / self._timeline.span * self.width()

    def _frame(self, x: float) -> int:
        frame = self._timeline.start + x / self.width() * self._timeline.span
        return min(max(round(frame), 0), self._timeline.frames)
