"""The Python API."""

import logging
import os
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Self

from numpy.typing import ArrayLike

from stemsep.app import arrays, models
from stemsep.app.session import Listener, Session, Track, find_tracks
from stemsep.app.settings import settings_from
from stemsep.errors import Cancelled, StemsepError, UsageError
from stemsep.outputs.job import Result
from stemsep.progress import Monitor, OnProgress, Progress
from stemsep.settings.options import Output, Preset, Runtime, Separation, Settings

if TYPE_CHECKING:
    from stemsep.app.edits import Edit

CLOSED = "This Separator is closed; make a new one."
AnyPath = str | os.PathLike[str]


class Separator:
    """Keeps a model and its worker loaded until it is closed. Threads may share one.

        with Separator("htdemucs_ft", device="cpu") as separator:
            stems, rate = separator.separate("song.mp3")

    `separation` is a model's name, or a `Separation` with further choices. `preset` and `device`
    are the command line's. `notify` gets one-line messages, such as the back end in use and why a
    better one is not. Without it they go to the logger `stemsep`, as warnings.
    """

    def __init__(
        self,
        separation: Separation | str | None = None,
        runtime: Runtime | None = None,
        *,
        preset: Preset | None = None,
        device: str | None = None,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        self._settings = _settings(separation, runtime or Runtime(), preset, device)
        notify = notify or logging.getLogger("stemsep").warning
        self._session, self._process = Session(self._settings.runtime, notify), os.getpid()
        # Also runs when the separator is dropped without being closed.
        self._close = weakref.finalize(self, _close_session, self._session, self._process)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the worker. Calls that are under way in other threads raise an error."""
        self._close()

    @property
    def stems(self) -> tuple[str, ...]:
        """The names of the model's stems. The model is downloaded if need be."""
        with self._open() as session:
            return session.load_model(self._settings.separation.model, Monitor())

    def separate(
        self, path: AnyPath, *, progress: OnProgress | None = None, cancel: Event | None = None
    ) -> tuple[arrays.Stems, int]:
        """A file's stems as float32 arrays [2, time], and their sample rate, which is the file's.

        It writes no file. Warnings, such as of a damaged part, go to `notify`.
        """
        with self._open() as session:
            monitor = Monitor(progress, cancel)
            return arrays.separate_file(session, Path(path), self._settings.separation, monitor)

    def separate_files(
        self,
        paths: AnyPath | Iterable[AnyPath],
        folder: AnyPath = "separated",
        output: Output | None = None,
        *,
        force: bool = False,
        progress: Callable[[Path, Progress], None] | None = None,
        cancel: Event | None = None,
    ) -> Generator[Result, None, None]:
        """Separate files, folders and playlists as the command line does, several at a time.

        Gives each track's result, in order; a bad track's has the status "failed". What would
        fail every later track too is raised. Leaving the loop cancels the tracks under way.
        `progress` gets a track's path and its progress, from any thread.
        """
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        settings = replace(self._settings, out=Path(folder), output=output or Output())
        listener = Listener(
            progress=lambda job, now: progress and progress(job.source, now), cancel=cancel
        )
        with self._open() as session:
            tracks = find_tracks([*map(Path, paths)], settings.out, cancel)
            steps = session.plan(tracks, settings, Monitor(cancel=cancel), force=force)
            if warning := session.estimate(steps, settings.out, cancel).warning:
                session.notify(warning)
            yield from session.run(steps, listener)

    def separate_file(
        self,
        path: AnyPath,
        folder: AnyPath = "separated",
        output: Output | None = None,
        *,
        force: bool = False,
        progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Write a file's stems below `folder`, unless they are there already.

        `force` redoes them, and replaces what is in their way. Raises StemsepError, or Cancelled.
        """
        settings = replace(self._settings, out=Path(folder), output=output or Output())
        track, monitor = Track(Path(path), named=True), Monitor(progress, cancel)
        with self._open() as session:
            return session.run_now(track, settings, monitor, force=force)

    def mix(
        self,
        path: AnyPath,
        edit: "Edit",
        folder: AnyPath = "separated",
        output: Output | None = None,
        *,
        library: AnyPath | None = None,
        from_tempo: float | None = None,
        from_key: str | None = None,
        downbeat: float | None = None,
        force: bool = False,
        progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Write an edit of a track into `folder`, as `stemsep mix` does, unless it is there.

            result = separator.mix("song.mp3", Edit(levels={"vocals": -12}, tempo=126))
            print(result.outputs["mix"])

        It takes stems that exist, and separates only if there are none. `from_tempo`, `from_key`
        and `downbeat`, in seconds, go before a DJ's `library`, the tags and the analysis.
        Raises StemsepError, or Cancelled.
        """
        from stemsep.app.edits import Editor, Given

        settings = replace(self._settings, out=Path(folder), output=output or Output())
        given = Given(tempo=from_tempo, key=from_key, downbeat=downbeat)
        listed = Path(library) if library else None
        with self._open() as session:
            editor = Editor(session, settings, edit, given, listed, force=force)
            return editor.run(Track(Path(path), named=True), Monitor(progress, cancel))

    def separate_array(
        self,
        audio: ArrayLike,
        sample_rate: int,
        *,
        progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> arrays.Stems:
        """Split float samples [2, time], [1, time] or [time] into stems of the same shape."""
        separation, monitor = self._settings.separation, Monitor(progress, cancel)
        with self._open() as session:
            return arrays.separate_array(session, audio, sample_rate, separation, monitor)

    @contextmanager
    def _open(self) -> Iterator[Session]:
        if os.getpid() != self._process:
            raise StemsepError(
                "This Separator was made before a fork, and its worker belongs to the parent "
                "process; make a new one in each process."
            )
        if not self._close.alive:
            raise StemsepError(CLOSED)
        try:
            yield self._session
        except Cancelled:
            if not self._close.alive:
                raise StemsepError(CLOSED) from None
            raise


def list_models(repo: AnyPath | None = None) -> list[str]:
    """The names that `Separator` takes: those that can be downloaded, or those in `repo`."""
    return list(models.entries(Path(repo) if repo else None))


def _settings(
    separation: Separation | str | None, runtime: Runtime, preset: Preset | None, device: str | None
) -> Settings:
    if preset and isinstance(separation, Separation):
        raise UsageError("Choose either a preset or a Separation, not both.")
    chosen = {"preset": preset, "model": separation if isinstance(separation, str) else None}
    settings = settings_from(chosen)
    precision = settings.runtime.precision if runtime.precision == "auto" else runtime.precision
    return Settings(
        separation=separation if isinstance(separation, Separation) else settings.separation,
        runtime=replace(runtime, device=device or runtime.device, precision=precision),
    )


def _close_session(session: Session, process: int) -> None:
    if os.getpid() == process:  # after a fork, the worker is still the parent's
        session.close()
