"""The queue's tracks in their order, and those of them that the search shows."""

import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from PyQt6.QtCore import QAbstractListModel, QModelIndex, Qt

from stemsep_gui.look.controls import tooltip
from stemsep_gui.queue.status import spoken, status_of
from stemsep_gui.queue.track import State, Track
from stemsep_gui.signals import Signal

ROOT = QModelIndex()


class QueueModel(QAbstractListModel):
    edited = Signal()  # in a way that is worth saving
    track_changed = Signal(Track)

    def __init__(self) -> None:
        super().__init__()
        self.tracks: list[Track] = []
        self.shown: list[Track] = []
        self._words: list[str] = []

    def rowCount(self, parent: QModelIndex = ROOT) -> int:
        return 0 if parent.isValid() else len(self.shown)

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        track = self.shown[index.row()]
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return spoken(track)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip(f"{track.source}\n{status_of(track).note}".strip())
        return None

    def in_state(self, *states: State) -> list[Track]:
        return [track for track in self.tracks if track.state in states]

    def append(self, tracks: Iterable[Track]) -> None:
        tracks = list(tracks)
        self.tracks += tracks
        if shown := list(filter(self._matches, tracks)):
            self.beginInsertRows(ROOT, len(self.shown), len(self.shown) + len(shown) - 1)
            self.shown += shown
            self.endInsertRows()
        self.edited.emit()

    def remove(self, tracks: Collection[Track]) -> None:
        gone = set(tracks)
        self._rearrange([track for track in self.tracks if track not in gone])
        self.edited.emit()

    def move(self, tracks: Collection[Track], before: Track | None) -> None:
        """Put tracks before another one, or at the end."""
        moved = set(tracks)
        place = len(self.tracks) if before is None else self.tracks.index(before)
        head, tail = self.tracks[:place], self.tracks[place:]
        self._rearrange(
            [track for track in head if track not in moved]
            + [track for track in self.tracks if track in moved]
            + [track for track in tail if track not in moved]
        )
        self.edited.emit()

    def search(self, text: str) -> None:
        self._words = _folded(text).split()
        self._rearrange(self.tracks)

    def refresh(self, *tracks: Track, save: bool = True) -> None:
        """Tell the views that these tracks have changed."""
        if self.shown:
            self.dataChanged.emit(self.index(0), self.index(len(self.shown) - 1))
        for track in tracks:
            self.track_changed.emit(track)
        if save:
            self.edited.emit()

    def _rearrange(self, tracks: list[Track]) -> None:
        self.beginResetModel()
        self.tracks, self.shown = tracks, list(filter(self._matches, tracks))
        self.endResetModel()

    def _matches(self, track: Track) -> bool:
        if not self._words:
            return True
        about = track.about
        text = _folded(f"{about.artist} {about.title} {about.key} {track.source.name}")
        state = status_of(track).word.lower()
        return all(word in text or word == state for word in self._words)


def _folded(text: str) -> str:
    """So that "beyonce" finds "Beyoncé"."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))
