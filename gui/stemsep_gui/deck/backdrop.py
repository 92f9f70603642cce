"""What lies still behind the playhead: the ruler, the grid and the waveforms."""

import math
from collections.abc import Sequence

from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QBrush, QColor, QPainter, QPixmap

from stemsep_gui.deck.timeline import Timeline
from stemsep_gui.deck.waveform import Waveform, tinted
from stemsep_gui.look.controls import draw_text
from stemsep_gui.look.theme import Ink, color, font
from stemsep_gui.look.words import clock

RULER = 26
MARK_SPACING = 76  # pixels, at least
MARK_SECONDS = (0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 3 * 3600)


def draw_backdrop(
    pixmap: QPixmap, timeline: Timeline, waveform: Waveform, inks: Sequence[QColor]
) -> None:
    """One lane for each ink."""
    area = QRectF(QPointF(), pixmap.deviceIndependentSize())
    scale, view = pixmap.devicePixelRatio(), (timeline.start, timeline.stop)
    pixmap.fill(color(Ink.WELL))
    with QPainter(pixmap) as painter:
        _draw_ruler(painter, area, timeline)
        known = (waveform.frames - timeline.start) / timeline.span * area.width()
        known = min(max(known, 0), area.width())
        pending = area.adjusted(known, RULER, 0, 0)
        painter.fillRect(pending, QBrush(color(Ink.RAISED), Qt.BrushStyle.BDiagPattern))
        height = (area.height() - RULER) / max(len(inks), 1)
        for index, ink in enumerate(inks):
            top = RULER + round(index * height)
            lane = QRectF(0, top + 3, area.width(), int(height) - 5)
            painter.fillRect(QRectF(0, top, area.width(), 1), color(Ink.RAISED))
            mask = waveform.picture(index, view, pixmap.width(), round(lane.height() * scale))
            painter.setClipRect(QRectF(0, 0, known, area.height()))
            painter.drawImage(lane, tinted(mask, ink))
            painter.setClipping(False)


def _draw_ruler(painter: QPainter, area: QRectF, timeline: Timeline) -> None:
    painter.fillRect(QRectF(0, 0, area.width(), RULER), color(Ink.BACK))
    painter.setFont(font(10))
    per_second = area.width() / timeline.span * timeline.sample_rate
    step = next((each for each in MARK_SECONDS if each * per_second >= MARK_SPACING), 6 * 3600)
    start, stop = timeline.start / timeline.sample_rate, timeline.stop / timeline.sample_rate
    for fifth in range(5 * math.floor(start / step), math.ceil(5 * stop / step)):
        seconds = fifth * step / 5
        x = round((seconds - start) * per_second)
        if fifth % 5:
            painter.fillRect(x, RULER - 4, 1, 4, color(Ink.LINE))
        else:
            painter.fillRect(x, 8, 1, RULER - 8, color(Ink.HOVER))
            painter.fillRect(QRectF(x, RULER, 1, area.height()), color(Ink.PANEL))
            text = clock(seconds, tenths=step < 1)
            if x + 8 + painter.fontMetrics().horizontalAdvance(text) <= area.width():
                draw_text(painter, QRectF(x + 6, 6, 70, 14), text, Ink.FAINT)
