"""Traktor playlists whose tracks are in the queue. Their NML is written when those have ended."""

from dataclasses import dataclass
from pathlib import Path

from PyQt6.QtCore import QObject

from stemsep.dj.traktor.collection import Collection, read_collection
from stemsep.jobs.job import Result
from stemsep.jobs.library.conversion import Conversion, Destination, plan_conversion
from stemsep.jobs.library.playlist_export import Written, write_playlists
from stemsep.jobs.outputs.stem_files import STEM_FILE
from stemsep.progress import Watcher
from stemsep_gui.background import Background, Problem, Task
from stemsep_gui.queue.model import QueueModel
from stemsep_gui.queue.track import State, Track
from stemsep_gui.signals import Signal


@dataclass(eq=False)
class Request:
    """As plain values, since it is saved with the queue."""

    collection: str
    playlists: list[list[str]]  # each one's folders, then its name
    folder: str
    seen_as: str | None
    maps: list[list[str]]  # a folder as Traktor sees it, and as we do
    sources: list[str]
    tried_with: int = 0  # finished tracks, when its NML was last written or failed to be

    def conversion(self, collection: Collection) -> Conversion:
        maps = [(theirs, Path(ours)) for theirs, ours in self.maps]
        chosen = [each for each in collection.playlists if list(each.path) in self.playlists]
        destination = Destination(Path(self.folder), maps, self.seen_as)
        return plan_conversion(collection, chosen, destination)


class Playlists(QObject):
    written = Signal(Written)

    def __init__(self, model: QueueModel, background: Background) -> None:
        super().__init__()
        self.requests: list[Request] = []
        self._model, self._background = model, background
        self._writing = False
        model.edited.connect(self._write_next)

    def _write_next(self) -> None:
        for request in [] if self._writing else list(self.requests):
            sources = set(request.sources)
            tracks = [track for track in self._model.tracks if str(track.source) in sources]
            if any(track.state in (State.WAITING, State.WORKING) for track in tracks):
                continue
            finished = [track for track in tracks if track.stem_file]
            if len(finished) > request.tried_with:
                self._write(request, finished)
                return
            if len(finished) == len(tracks):  # else a retry may still add to it
                self.requests.remove(request)

    def _write(self, request: Request, tracks: list[Track]) -> None:
        results = [
            Result(input=track.source, status="done", outputs={STEM_FILE: path}, gain=track.gain)
            for track in tracks
            if (path := track.stem_file)
        ]

        def work(task: Task) -> Written:
            conversion = request.conversion(read_collection(Path(request.collection)))
            return write_playlists(conversion, results, Watcher(cancel=task.cancelled))

        def end(outcome: Written | Problem) -> None:
            request.tried_with, self._writing = len(results), False
            signal = self.written if isinstance(outcome, Written) else self._background.failed
            signal.emit(outcome)
            self._model.edited.emit()

        self._writing = True
        self._background.run(work, end, end)
