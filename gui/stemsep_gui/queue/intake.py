"""From dropped files, folders and playlists, and from the watch folder, to rows."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PyQt6.QtCore import QObject

from stemsep.audio.decode import open_source
from stemsep.audio.tags import read_tags
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.jobs import inputs
from stemsep.jobs.stem_export import as_it_is
from stemsep.jobs.watch import watch_folder
from stemsep_gui.background import Background, Problem, Task
from stemsep_gui.look.words import for_the_window
from stemsep_gui.preferences import Preferences
from stemsep_gui.queue.model import QueueModel
from stemsep_gui.queue.track import About, State, Track
from stemsep_gui.signals import Signal

DESCRIBE_FOR = 0.25  # seconds between two updates of the rows


class Intake(QObject):
    opened = Signal(list)  # tracks that the user just asked for, new or in the queue already

    def __init__(self, model: QueueModel, preferences: Preferences, background: Background) -> None:
        super().__init__()
        self._model, self._preferences, self._background = model, preferences, background
        self._describing = False
        self._watched: tuple[Path, Path] | None = None
        self._watching: Task | None = None

    def add(self, paths: Sequence[Path]) -> None:
        out = self._preferences.choices.out

        def find(task: Task) -> list[Track]:
            found = inputs.find_tracks(paths, out, task.cancelled)
            if not found:
                raise StemsepError(f"There are no tracks in {', '.join(map(str, paths))}.")
            return [new_track(each) for each in found]

        self._background.run(find, self.open)

    def open(self, rows: list[Track]) -> None:
        self.opened.emit(self._insert(rows, again=True))

    def follow_watch_folder(self) -> None:
        choices = self._preferences.choices
        wanted = (choices.watch_folder, choices.out) if choices.watch_folder else None
        if wanted == self._watched and self._watching and self._watching.running:
            return
        if self._watching:
            self._watching.cancel()
        self._watched = wanted

        def watch(task: Task, folder: Path, out: Path) -> None:
            # The first look gives everything there, which must not undo a cancel of last time.
            for look, found in enumerate(watch_folder(folder, out, task.cancelled)):
                task.post(self._insert, [new_track(each) for each in found], look > 0)

        self._watching = wanted and self._background.run(lambda task: watch(task, *wanted))

    def describe(self) -> None:
        """Read the tags and lengths that rows still lack."""
        unread = [track for track in self._model.tracks if track.about.seconds is None]
        if self._describing or not unread:
            return

        def read(task: Task) -> dict[Track, About]:
            found, deadline = {}, time.monotonic() + DESCRIBE_FOR
            for track in unread:
                raise_if_cancelled(task.cancelled)
                found[track] = _about(track)
                if time.monotonic() > deadline:
                    break
            return found

        self._describing = True
        self._background.run(read, self._described)

    def _described(self, found: dict[Track, About]) -> None:
        for track, facts in found.items():
            track.about = facts
        self._describing = False
        self._model.refresh(*found)
        self.describe()

    def _insert(self, rows: list[Track], again: bool) -> list[Track]:
        """A file has one row. With `again`, a row that is there already goes back in line."""
        known = {str(track.source): track for track in self._model.tracks}
        tracks = [known.get(str(row.source), row) for row in rows]
        old = [(track, row) for track, row in zip(tracks, rows, strict=True) if track is not row]
        for track, row in old if again else ():
            if track.state != State.WORKING:
                track.state, track.problem, track.kind = row.state, row.problem, row.kind
                track.folder, track.known_tags = row.folder, row.known_tags
        self._model.append(row for row in rows if str(row.source) not in known)
        self._model.refresh()
        self.describe()
        return tracks


def _about(track: Track) -> About:
    own, known, seconds = read_tags(track.source, cover=False), track.known_tags, 0.0
    with suppress(StemsepError), open_source(track.source) as source:  # its job names the cause
        seconds = (source.info.frames or 0) / source.info.sample_rate
    return About(
        title=own.title or known.title or "",
        artist=own.artist or known.artist or "",
        seconds=seconds,
        bpm=own.bpm or known.bpm,
        key=own.key or known.key or "",
    )


def new_track(found: inputs.Track) -> Track:
    track = Track(Path(os.path.realpath(found.path)), found.subfolder, known_tags=found.known_tags)
    if found.problem:
        track.state, track.problem = State.FAILED, Problem(for_the_window(found.problem))
    elif as_it_is(track.source):
        track.state, track.stem_file = State.DONE, track.source
    return track
