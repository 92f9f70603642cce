"""Paints the queue's rows and the headings above them."""

from PyQt6.QtCore import QModelIndex, QRectF, Qt
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QAbstractItemView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QWidget,
)

from stemsep_gui.look import icons
from stemsep_gui.look.controls import LEFT, RIGHT, draw_text
from stemsep_gui.look.theme import MARGIN, Ink, caption_font, color, font
from stemsep_gui.look.words import clock, tempo
from stemsep_gui.queue.covers import Covers
from stemsep_gui.queue.model import QueueModel
from stemsep_gui.queue.status import Status, status_of

ROW_HEIGHT = 46
HEADER_HEIGHT = 28
COVER = 34
GAP = 12
# Pixels, or a share of the width that those leave.
COLUMNS = {
    "cover": COVER,
    "Title": 0.34,
    "Artist": 0.24,
    "Length": 56,
    "BPM": 52,
    "gap": 4,
    "Key": 56,
    "Status": 0.42,
}
_ALIGNED_RIGHT = ("Length", "BPM")


def cells(row: QRectF) -> dict[str, QRectF]:
    fixed = sum(width for width in COLUMNS.values() if width > 1) + GAP * (len(COLUMNS) - 1)
    spare, x, result = row.width() - 2 * MARGIN - fixed, row.x() + MARGIN, {}
    for name, width in COLUMNS.items():
        result[name] = QRectF(x, row.y(), width if width > 1 else int(width * spare), row.height())
        x = result[name].right() + GAP
    return result


class Headings(QWidget):
    def __init__(self, view: QAbstractItemView) -> None:
        super().__init__()
        self._rows = view.viewport() or view
        self.setFixedHeight(HEADER_HEIGHT)

    def paintEvent(self, event: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), color(Ink.PANEL))
            painter.setFont(caption_font())
            for name, cell in cells(QRectF(0, 0, self._rows.width(), self.height())).items():
                if name[0].isupper():
                    align = RIGHT if name in _ALIGNED_RIGHT else LEFT
                    draw_text(painter, cell, name.upper(), Ink.FAINT, align)


class RowPainter(QStyledItemDelegate):
    def __init__(self, model: QueueModel, covers: Covers) -> None:
        super().__init__(model)
        self._model, self._covers = model, covers

    def paint(
        self, painter: QPainter | None, option: QStyleOptionViewItem, index: QModelIndex
    ) -> None:
        if painter is None:
            return
        track, row = self._model.shown[index.row()], QRectF(option.rect)
        about, cell = track.about, cells(row)
        painter.save()
        _draw_background(painter, row, option.state)
        inset = (ROW_HEIGHT - COVER) / 2
        self._covers.paint(painter, cell["cover"].adjusted(0, inset, 0, -inset), track.source)
        painter.setFont(font(13, 500))
        draw_text(painter, cell["Title"], track.title, Ink.TEXT)
        painter.setFont(font())
        for name, text in {
            "Artist": about.artist,
            "Length": clock(round(about.seconds)) if about.seconds else "",
            "BPM": tempo(track.bpm),
            "Key": track.key,
        }.items():
            align = RIGHT if name in _ALIGNED_RIGHT else LEFT
            ink = Ink.DIM if text else Ink.HOVER
            draw_text(painter, cell[name], text or "\N{EN DASH}", ink, align)
        _draw_status(painter, cell["Status"], status_of(track))
        painter.restore()


def _draw_background(painter: QPainter, row: QRectF, state: QStyle.StateFlag) -> None:
    if state & QStyle.StateFlag.State_Selected:
        painter.fillRect(row, color(Ink.RAISED))
    elif state & QStyle.StateFlag.State_MouseOver:
        painter.fillRect(row, color(Ink.PANEL))
    if state & QStyle.StateFlag.State_HasFocus:
        painter.fillRect(QRectF(row.x(), row.y(), 3, row.height() - 1), color(Ink.ACCENT))
    painter.fillRect(row.adjusted(0, row.height() - 1, 0, 0), color(Ink.PANEL))


def _draw_status(painter: QPainter, cell: QRectF, status: Status) -> None:
    painter.setFont(font(12, 500))
    if status.share is None:
        icons.paint(painter, status.icon, QRectF(cell.x(), cell.y(), 16, cell.height()), status.ink)
        cell, align = cell.adjusted(24, 0, 0, 0), LEFT
    else:
        _draw_bar(painter, QRectF(cell.x(), cell.bottom() - 16, cell.width(), 4), status)
        cell, align = cell.adjusted(0, 0, 0, -13), RIGHT
    draw_text(painter, cell, status.word, status.ink)
    used = painter.fontMetrics().horizontalAdvance(status.word) + 10
    painter.setFont(font(12))
    draw_text(painter, cell.adjusted(used, 0, 0, 0), status.note, Ink.DIM, align)


def _draw_bar(painter: QPainter, bar: QRectF, status: Status) -> None:
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(Qt.PenStyle.NoPen)
    for share, ink in ((1, Ink.HOVER), (status.share or 0, status.ink)):
        painter.setBrush(color(ink))
        painter.drawRoundedRect(bar.adjusted(0, 0, (share - 1) * bar.width(), 0), 2, 2)
