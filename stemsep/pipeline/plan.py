"""Gives each track its own names, and settles those that are finished."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import partial
from threading import Event

from stemsep.audio.decode.source import open_source
from stemsep.engine.models import Models, select_networks
from stemsep.errors import BadInput, StemsepError, raise_if_cancelled
from stemsep.formats import format_for
from stemsep.formats.stem import STEM_FILE, already_separated
from stemsep.inputs.tracks import Track
from stemsep.outputs.job import Job, Result, ReusableStems
from stemsep.outputs.places import Places
from stemsep.outputs.records import Record, Records, open_records
from stemsep.outputs.reuse import reusable_stems
from stemsep.outputs.rule import OutputFolder, TrackFiles
from stemsep.outputs.sources import SourceFile
from stemsep.pipeline.separation import check_header
from stemsep.progress import Monitor
from stemsep.settings.options import PRESETS, Settings
from stemsep.system.notices import notices
from stemsep.system.spelling import fold
from stemsep_models import Model

_MANY = 50  # tracks, whose reading takes long enough to be announced

Step = Job | Result  # work to do, or what is already known to come of a track


def plan(
    tracks: Sequence[Track],
    settings: Settings,
    models: Models,
    monitor: Monitor,
    *,
    force: bool = False,
    read_only: bool = False,
) -> list[Step]:
    """One step for each track, in their order. It writes no output, and starts no worker.

    It records files that have moved, unless it is `read_only`, as it must be beside a run.
    """
    if tracks and all(track.problem for track in tracks):  # a typing error downloads no model
        return [Result(input=each.path, status="failed", error=each.problem) for each in tracks]
    model = models.load(settings.separation.model, monitor)
    with open_records() as records:
        sources = {fold(track.real_path) for track in tracks if not track.problem}
        if (count := len(sources & {*map(fold, records.sources_of_version_1())})) >= _MANY:
            notices.info("Reading %d finished tracks once, to know them wherever they go.", count)
        steps: dict[int, Step] = {}
        planner = _Planner(settings, model, records, monitor, force, sources)
        with nullcontext() if read_only else closing(planner):
            # Sorted, so that the arguments' order does not decide who gets a contested name.
            for index, track in sorted(enumerate(tracks), key=lambda each: str(each[1].path)):
                raise_if_cancelled(monitor.cancel)
                try:
                    steps[index] = planner.step(track)
                except StemsepError as error:
                    steps[index] = Result(input=track.path, status="failed", error=str(error))
    return [steps[index] for index in range(len(tracks))]


def plan_track(
    track: Track,
    settings: Settings,
    model: Model,
    under_way: Iterable[Job],
    monitor: Monitor,
    *,
    force: bool = False,
) -> Step:
    """`plan` for one track. It avoids the names of the jobs under way, and raises a failure."""
    source = track.real_path
    with (
        open_records() as records,
        closing(_Planner(settings, model, records, monitor, force, {fold(source)})) as planner,
    ):
        for job in under_way:
            if os.path.realpath(job.source) != source:
                planner.places.reserve(job)
        return planner.step(track)


def dry_run(steps: Sequence[Step], cancel: Event | None = None) -> list[Step]:
    """The plan, with its result in place of each job that would be refused."""
    with open_records() as records:
        return [_tried(step, records, cancel) if isinstance(step, Job) else step for step in steps]


def _tried(job: Job, records: Records, cancel: Event | None) -> Step:
    raise_if_cancelled(cancel)
    if job.updates:
        return job
    known = SourceFile(job.source, records, cancel, job.fingerprint)
    try:
        TrackFiles(job, known, OutputFolder(job.folder, records, cancel)).to_replace()
        with open_source(job.source) as source:
            check_header(source, job)
    except StemsepError as error:
        return Result(input=job.source, status="failed", error=str(error))
    return job


class _Planner:
    def __init__(
        self,
        settings: Settings,
        model: Model,
        records: Records,
        monitor: Monitor,
        force: bool,
        sources: set[str],
    ) -> None:
        files = format_for(settings.output).files(model.stems)
        # It refuses the first unknown stem, which is the one that was typed, not its no_ twin.
        select_networks(model, [stem for parts in files.values() for stem in parts], "none")
        self._job = partial(
            Job,
            folder=settings.out,
            separation=replace(settings.separation, model=model.name),
            output=settings.output,
            weights=model.identity,
            force=force,
        )
        folder = OutputFolder(settings.out, records, monitor.cancel)
        self.places = Places(folder, settings.output, model.name, model.stems, sources)
        self._source = partial(
            SourceFile, records=records, cancel=monitor.cancel, other_tracks=sources
        )
        self._records, self._one_file = records, settings.output.one_file
        self._stems, runtime = model.stems, settings.runtime
        usual_precision = PRESETS[settings.preset].precision
        self._names_back_end = runtime.device != "auto" or runtime.precision != usual_precision
        self._refreshed: list[Record] = []

    def close(self) -> None:
        self._records.add(self._refreshed)

    def step(self, track: Track) -> Step:
        if track.problem:
            raise BadInput(track.problem)
        wants_parts = track.named and not self._one_file
        if not wants_parts and already_separated(track.path):
            return Result(input=track.path, status="skipped", outputs={STEM_FILE: track.path})
        job = self._job(
            source=track.path, names={}, known_tags=track.known_tags, analyze=track.analyze
        )
        source = self._source(track.path, real_path=track.real_path)
        existing = self.places.find(job, source, track.subfolder, listed=track.listed)
        if existing.is_finished():
            self._refreshed += existing.refreshed()
            if updates := existing.changed_tags():
                return replace(existing.job, updates=updates, fingerprint=source.fingerprint)
            return existing.skipped()
        existing = self.places.with_companions(existing)
        return replace(
            existing.job,
            replaces=tuple(existing.files if job.force else existing.outdated),
            reuse=self._reusable(existing.job, source),
            fingerprint=source.fingerprint_so_far,
        )

    def _reusable(self, job: Job, source: SourceFile) -> ReusableStems | None:
        """Whoever asks a named back end for the same files elsewhere is comparing back ends."""
        found = reusable_stems(job, self._stems, source)
        if found and self._names_back_end and not job.output.for_players:
            earlier, wanted = next(iter(found.files.values())), next(iter(job.outputs.values()))
            is_elsewhere = not earlier.resolve().is_relative_to(job.folder.resolve())
            if is_elsewhere and earlier.suffix == wanted.suffix:
                return None
        return found
