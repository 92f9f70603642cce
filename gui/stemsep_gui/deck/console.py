"""The channel strips beside their lanes, with the zoom buttons and the scroll bar."""

from functools import partial

from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QScrollBar, QWidget

from stemsep.jobs.listening.stems import Stems
from stemsep_gui.actions import Actions
from stemsep_gui.deck.backdrop import RULER
from stemsep_gui.deck.lanes import Lanes
from stemsep_gui.deck.mixer import Mixer
from stemsep_gui.deck.strip import WIDTH, Strip
from stemsep_gui.deck.timeline import Timeline
from stemsep_gui.dialogs.common import caption
from stemsep_gui.look.controls import STRETCH, action_button, column, frame, row
from stemsep_gui.look.theme import MARGIN
from stemsep_gui.signals import Signal
from stemsep_gui.sound.player import Player

SCROLL_STEPS = 1_000_000


class Console(QWidget):
    stem_dragged = Signal(str)
    stem_wanted = Signal(str)  # its handle was clicked

    def __init__(self, actions: Actions, player: Player, mixer: Mixer, timeline: Timeline) -> None:
        super().__init__()
        self._player, self._mixer, self._timeline = player, mixer, timeline
        self.strips: dict[str, Strip] = {}
        self.lanes = Lanes(player, mixer, timeline)
        self._scroll = QScrollBar(Qt.Orientation.Horizontal)
        self._scroll.setAccessibleName("Scroll the waveforms")
        self._scroll.actionTriggered.connect(self._scrolled)
        self.lanes.setLayout(column(STRETCH, self._scroll))
        out, closer = actions.deck.zoom_out, actions.deck.zoom_in
        zoom = action_button(out, "zoom-out"), action_button(closer, "zoom-in")
        corner = frame(row(MARGIN, caption("Mixer"), STRETCH, *zoom, 6, spacing=0), "corner")
        corner.setFixedSize(WIDTH, RULER)
        self._column = column(corner, spacing=0)
        self._last_button = zoom[-1]
        self.setLayout(row(self._column, self.lanes, spacing=0))
        timeline.changed.connect(self._show_view)
        player.metered.connect(self._meter)

    def load(self, stems: Stems | None) -> None:
        for strip in self.strips.values():
            self._column.removeWidget(strip)
            strip.hide()
            strip.deleteLater()
        labels = stems.labels if stems else {}
        self._mixer.reset(labels)
        self.strips = {stem: Strip(stem, label, self._mixer) for stem, label in labels.items()}
        previous: QWidget = self._last_button
        for stem, strip in self.strips.items():
            self._column.addWidget(strip, 1)
            strip.handle.dragged.connect(partial(self.stem_dragged.emit, stem))
            strip.handle.clicked.connect(lambda _, stem=stem: self.stem_wanted.emit(stem))
            for control in (strip.mute, strip.solo, strip.handle, strip.fader):
                QWidget.setTabOrder(previous, control)
                previous = control
        self.lanes.reset(len(labels), stems.frames if stems else 0)
        if stems:
            self._timeline.reset(stems.frames, stems.sample_rate)

    def rest_meters(self) -> None:
        for strip in self.strips.values():
            strip.fader.rest()

    def _meter(self, peaks: list[float]) -> None:
        for strip, peak in zip(self.strips.values(), peaks, strict=False):
            if self._player.playing:
                strip.fader.meter(peak)

    def _show_view(self) -> None:
        timeline = self._timeline
        page = round(timeline.span / timeline.frames * SCROLL_STEPS)
        self._scroll.setVisible(page < SCROLL_STEPS)
        self._scroll.setRange(0, SCROLL_STEPS - page)
        self._scroll.setPageStep(page)
        self._scroll.setSingleStep(page // 10)
        self._scroll.setValue(round(timeline.start / timeline.frames * SCROLL_STEPS))

    def _scrolled(self) -> None:
        share = self._scroll.sliderPosition() / SCROLL_STEPS
        self._timeline.scroll_to(share * self._timeline.frames)
