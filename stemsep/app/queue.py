"""A queue of tracks whose order may change: each is planned only as it starts.

Its tracks keep their stems in the cache, to be played and exported again.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from stemsep.app.session import Session
from stemsep.app.tracks import FEW
from stemsep.audio.fingerprint import stamp
from stemsep.audio.tags import read_tags
from stemsep.engine.models import Models
from stemsep.errors import BadInput, DiskError, StemsepError
from stemsep.formats.stem import STEM_FILE
from stemsep.inputs.tracks import Track
from stemsep.outputs.job import Job, Result
from stemsep.outputs.sizes import estimate_plan
from stemsep.pipeline.batch import Feeder
from stemsep.pipeline.plan import plan
from stemsep.pipeline.scheduler import Slot
from stemsep.progress import Monitor
from stemsep.settings.options import Settings
from stemsep.system.awake import keep_awake
from stemsep.system.child_process import run_in_child

__all__ = ["STEM_FILE", "Track"]


class FolderGone(DiskError):
    """A folder of tracks, or the output folder, has vanished under the queue."""

    def __init__(self, path: Path, is_output: bool = False) -> None:
        super().__init__(f"The {'output ' if is_output else ''}folder {path} is gone.")
        self.path, self.is_output = path, is_output

    def __reduce__(self) -> tuple[object, ...]:
        return FolderGone, (self.path, self.is_output)


class SourceGone(StemsepError):
    """A finished track was asked for again, but neither its source nor its stems are there."""


@dataclass(frozen=True, kw_only=True)
class Order:
    """One track to make, and who follows it. The callbacks come from the track's own thread."""

    track: Track
    settings: Settings
    force: bool
    analyze: bool
    folder_existed: bool  # the output folder must then not be made anew: its drive may be out
    earlier_file: Path | None  # made of this track; it has the tags, should the source be gone
    title: str
    monitor: Monitor
    on_playable: Callable[[str], object]  # gets the stems' name in the cache
    outcome: Future[Result]  # its error is a StemsepError or Cancelled


class Queue:
    """Starts tracks as there is room. Use it from one thread, which keeps the tracks' order.

    `next_order` is told whether the network is free. If not, only a track whose stems are kept can
    go. `wake` is called from any thread whenever `advance` is worth calling again.
    """

    def __init__(
        self,
        session: Session,
        next_order: Callable[[bool], Order | None],
        wake: Callable[[], object],
    ) -> None:
        self.session, self._next_order = session, next_order
        self._feeder = Feeder(session.scheduler, self._next_work, wake)

    def advance(self) -> None:
        self._feeder.advance()
        self._feeder.started.clear()  # each order has its own outcome

    def _next_work(self, network_is_free: bool) -> Callable[[Slot], None] | None:
        order = self._next_order(network_is_free)
        return partial(_fulfil, order) if order else None


@dataclass(frozen=True)
class Forecast:
    """What the waiting tracks will take."""

    space_warning: str | None
    without_model: set[Path]  # the sources that are finished, or need only new tags or files


def forecast(session: Session, tracks: list[Track], settings: Settings, cancel: Event) -> Forecast:
    """Plan waiting tracks ahead, without changing anything. Raises StemsepError or Cancelled."""
    session.scheduler.drives.remember(track.path.parent for track in tracks)
    monitor = Monitor(cancel=cancel)
    if len(tracks) > FEW:
        return run_in_child(partial(_forecast, tracks, settings, None), monitor)
    return _forecast(tracks, settings, session.scheduler.engine.models, monitor)


def _forecast(
    tracks: list[Track], settings: Settings, models: Models | None, monitor: Monitor
) -> Forecast:
    models = models or Models(settings.runtime.repo, settings.runtime.config)
    steps = plan(tracks, settings, models, monitor, read_only=True)
    separated = {step.source for step in steps if isinstance(step, Job) and step.needs_model}
    warning = estimate_plan(steps, settings.out, monitor.cancel).warning
    return Forecast(warning, {track.path for track in tracks} - separated)


def stay_awake(until: Event) -> None:
    """Keep the machine from sleeping, and return once the event is set."""
    with keep_awake():
        until.wait()


def _fulfil(order: Order, slot: Slot) -> None:
    try:
        order.outcome.set_result(_make(order, slot))
    except Exception as error:
        order.outcome.set_exception(error)


def _make(order: Order, slot: Slot) -> Result:
    track, out = order.track, order.settings.out
    expects_folder = order.folder_existed or _exists(out)
    earlier = None if stamp(track.path) else order.earlier_file

    def check_folders(*, needs_source: bool = False) -> None:
        if needs_source and (gone := [each for each in track.path.parents if not _exists(each)]):
            raise FolderGone(gone[-1])  # the topmost, since all the tracks below it are gone too
        if expects_folder and not _exists(out):
            raise FolderGone(out, is_output=True)

    check_folders(needs_source=not earlier)
    if earlier:
        earlier_tags = read_tags(earlier)
        bpm = track.known_tags.bpm or earlier_tags.bpm
        track = replace(track, known_tags=replace(earlier_tags, title=order.title, bpm=bpm))
    slot.check_more, slot.on_playable = check_folders, order.on_playable
    try:
        step = slot.plan(track, order.settings, order.monitor, force=order.force)
        if isinstance(step, Result):
            return step
        return slot.run(replace(step, keep_stems=True, analyze=order.analyze), order.monitor)
    except (StemsepError, OSError) as error:
        lacks_source = not earlier or isinstance(error, BadInput)
        check_folders(needs_source=lacks_source)
        if earlier and lacks_source:
            raise SourceGone(
                f"{track.path} is gone, and these stems are not in the cache, so nothing new "
                "was written."
            ) from error
        raise


def _exists(folder: Path) -> bool:
    return os.path.exists(folder)  # noqa: PTH110 - unlike Path.exists, it never raises
