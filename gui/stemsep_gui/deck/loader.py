"""Keeps the player loaded with the best stems that the deck's track has at the moment."""

from functools import partial
from pathlib import Path

from PyQt6.QtCore import QObject

from stemsep.jobs.listening.stems import Stems, open_stems
from stemsep.store import stem_cache
from stemsep_gui.background import Background, Problem, Task
from stemsep_gui.queue.track import State, Track
from stemsep_gui.signals import Signal


class Loader(QObject):
    loaded = Signal()  # `stems` or `problem` has changed
    peaks_arrived = Signal(object)

    def __init__(self, background: Background) -> None:
        super().__init__()
        self.track: Track | None = None
        self.stems: Stems | None = None
        self.problem: Problem | None = None
        self._background = background
        self._looked_at: object = None
        self._opening: Task | None = None
        self._drawing: Task | None = None

    def follow(self, track: Track | None) -> None:
        """Cheap to call at each change of the track: only some changes make it look again."""
        stage = track.progress.stage if track and track.progress else None
        now = track and (track, track.state, stage, track.entry, track.stem_file, track.files)
        if now != self._looked_at:
            self.track, self._looked_at = track, now
            self.look_again()

    def look_again(self) -> None:
        if self._opening:
            self._opening.cancel()
        if track := self.track:
            failed = partial(self._take, None)
            self._opening = self._background.run(lambda task: _open(track), self._take, failed)
        else:
            self._take(None)

    def _take(self, stems: Stems | None, problem: Problem | None = None) -> None:
        if stems and self.stems and stems.files == self.stems.files:
            return
        if self._drawing:
            self._drawing.cancel()
        self.stems, self.problem = stems, problem
        self.loaded.emit()
        if stems:
            self._drawing = self._background.run(partial(self._draw, stems), failed=self._lost)

    def _draw(self, stems: Stems, task: Task) -> None:
        for peaks in stems.waveform(task.cancelled):
            task.post(self.peaks_arrived.emit, peaks)

    def _lost(self, problem: Problem) -> None:
        self._take(None, problem)


def _open(track: Track) -> Stems | None:
    """The store has them before any gain or codec, so it comes first."""
    places: list[dict[str, Path]] = []
    if track.entry:
        entry = stem_cache.kept_entry(track.entry)
        if (
            stem_cache.read_manifest(entry)
            if track.state == State.WORKING
            else stem_cache.is_finished(entry)
        ):
            places.append({"entry": entry.folder})
    places += [{"stem": track.stem_file}] if track.stem_file else []
    places += [track.files] if track.files else []
    return next((open_stems(each) for each in places if all(map(Path.exists, each.values()))), None)
