"""Hands the queue's rows to the scheduler, from the top, and shows what becomes of them."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from weakref import WeakSet

from PyQt6.QtCore import QObject

from stemsep.jobs.inputs import tracks as inputs
from stemsep.jobs.job import Result
from stemsep.jobs.outputs.formats import exporter_for
from stemsep.jobs.outputs.sizes import estimated_size
from stemsep.jobs.outputs.stem_files import STEM_FILE
from stemsep.jobs.renderers import Slot
from stemsep.jobs.scheduler import Scheduler
from stemsep.progress import Progress, Watcher
from stemsep.settings.file import Settings
from stemsep.system.awake import keep_awake
from stemsep.system.disks import space_warning
from stemsep_gui.background import Background, Problem, Task
from stemsep_gui.preferences import Preferences
from stemsep_gui.queue.model import QueueModel
from stemsep_gui.queue.track import State, Track
from stemsep_gui.queue.work.engine_loader import EngineLoader
from stemsep_gui.queue.work.speed import SpeedMeter
from stemsep_gui.signals import Signal


class Runner(QObject):
    changed = Signal()
    settled = Signal(Track)  # done or failed
    warned = Signal(Problem)  # that the waiting tracks will not fit
    halted = Signal(Problem)  # by something that every later track would meet too

    def __init__(
        self,
        model: QueueModel,
        loader: EngineLoader,
        preferences: Preferences,
        background: Background,
    ) -> None:
        super().__init__()
        self._model, self._loader = model, loader
        self._preferences, self._background = preferences, background
        self.speed_meter = SpeedMeter()
        self._tasks: dict[Track, Task] = {}
        self.paused = False
        self._checked: WeakSet[Track] = WeakSet()  # waiting rows whose space has been looked at
        self._awake: Task | None = None
        for signal in (model.edited, loader.changed, preferences.changed, background.ended):
            signal.connect(self.advance)

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def set_paused(self, paused: bool) -> None:
        """A track stops where it is, and goes on from there. Files being written are finished."""
        self.paused = paused
        if scheduler := self._loader.scheduler:
            scheduler.set_paused(paused)
        self.speed_meter.restart()
        for track in self._tasks:
            track.paused = paused and not _is_writing(track)
        self._model.refresh(*self._tasks)
        self.changed.emit()

    def cancel(self, tracks: Collection[Track]) -> None:
        tracks = [track for track in tracks if track.state in (State.WAITING, State.WORKING)]
        for track in tracks:
            if track in self._tasks:
                self._tasks[track].cancel()
            track.state = State.CANCELLED
        self._model.refresh(*tracks)

    def enqueue(self, tracks: Collection[Track], kind: str | None, force: bool = False) -> None:
        """Put tracks back in line. Without a `kind`, they keep the one that they had."""
        tracks = [track for track in tracks if track.state != State.WORKING]
        for track in tracks:
            track.state, track.problem, track.force = State.WAITING, None, force
            track.kind = kind or track.kind
            if not track.about.seconds:  # the file may have been mended
                track.about = replace(track.about, seconds=None)
        self._model.refresh(*tracks)

    def reload(self) -> None:
        """Start a new engine, once the tracks in progress have ended."""
        self._loader.invalidate()
        self.advance()

    def advance(self) -> None:
        if self._background.closing:
            return
        self._tasks = {track: task for track, task in self._tasks.items() if task.running}
        if self._loader.stale:
            if not self._tasks:
                self._loader.load()
        elif scheduler := self._loader.scheduler:
            scheduler.set_paused(self.paused)
            if track := self._next(scheduler):
                self._start(track, scheduler)
        self._keep_awake(self.busy and not self.paused)

    def _next(self, scheduler: Scheduler) -> Track | None:
        """A track whose stems are kept needs no network, so it need not wait for its turn."""
        if not scheduler.has_room(needs_network=False):
            return None
        has_turn = scheduler.has_room()
        for track in self._model.tracks:
            eligible = track.state == State.WAITING and track not in self._tasks
            if eligible and (has_turn or (track.entry and track.output)):
                return track
        return None

    def _start(self, track: Track, scheduler: Scheduler) -> None:
        found = inputs.Track(track.source, track.subfolder, known_tags=track.known_tags)
        settings, force = self._preferences.for_track(track), track.force
        if track not in self._checked:
            self._check_disks(scheduler, settings)
        slot = scheduler.admit()

        def work(task: Task) -> Result:
            watcher = Watcher(partial(self._relay, task, track, slot), task.cancelled)
            return scheduler.run_track(slot, found, settings, watcher, force=force, keep_stems=True)

        track.state, track.progress, track.seconds_left = State.WORKING, None, None
        track.paused = track.force = False
        self._tasks[track] = self._background.run(
            work, partial(self._finish, track), partial(self._fail, track)
        )
        self._model.refresh(track)

    def _check_disks(self, scheduler: Scheduler, settings: Settings) -> None:
        """Note the drives of the waiting tracks, and warn if their files will not fit."""
        waiting = self._model.in_state(State.WAITING)
        self._checked.update(waiting)
        sources = [track.source for track in waiting]

        def check(task: Task) -> str | None:
            scheduler.drives.remember(source.parent for source in sources)
            model = scheduler.engine.models.load(settings.separation.model, Watcher())
            files = len(exporter_for(settings.output).files(model.stems))
            size = estimated_size(sources, settings.output, files, task.cancelled)
            return space_warning(settings.out, size)

        def tell(warning: str | None) -> None:
            if warning:
                self.warned.emit(Problem(warning))

        self._background.run(check, tell, lambda problem: None)  # the track itself says why

    def _relay(self, task: Task, track: Track, slot: Slot, progress: Progress) -> None:
        """On the track's own thread."""
        if slot.kept_as and progress.stage in ("separate", "write") and not progress.done:
            task.post(self._entered, track, slot.kept_as)
        task.post_latest(self._progressed, track, progress)

    def _entered(self, track: Track, entry: str) -> None:
        if entry != track.entry:
            track.entry, track.clips = entry, {}
        self._model.refresh(track)

    def _progressed(self, track: Track, progress: Progress) -> None:
        new_stage = track.progress is None or track.progress.stage != progress.stage
        track.progress, track.seconds_left = progress, None
        track.paused = self.paused and not _is_writing(track)
        if progress.stage == "separate":
            if new_stage:
                self.speed_meter.restart()
            if not self.paused:
                self.speed_meter.mark(progress.done)
            track.seconds_left = self.speed_meter.seconds_for(progress.total - progress.done)
        self._model.refresh(track, save=False)
        if new_stage:
            self.advance()

    def _finish(self, track: Track, result: Result) -> None:
        if STEM_FILE in result.outputs:
            track.stem_file, track.gain = result.outputs[STEM_FILE], result.gain
        else:
            track.files = result.outputs
        track.state, track.warnings = State.DONE, result.warnings
        self._model.refresh(track)
        self.settled.emit(track)

    def _fail(self, track: Track, problem: Problem) -> None:
        track.state, track.problem = State.FAILED, problem
        if problem.halts:
            self.set_paused(True)
            self.reload()  # so that back ends that have dropped out get another chance
            self.halted.emit(problem)
        self._model.refresh(track)
        self.settled.emit(track)

    def _keep_awake(self, wanted: bool) -> None:
        def hold(task: Task) -> None:
            with keep_awake():
                task.cancelled.wait()

        if wanted and not self._awake:
            self._awake = self._background.run(hold)
        elif self._awake and not wanted:
            self._awake.cancel()
            self._awake = None


def _is_writing(track: Track) -> bool:
    return track.progress is not None and track.progress.stage == "write"
