"""Opens a track's stems where they are, and separates it only if there are none."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from stemsep.audio.fingerprint import audio_digests
from stemsep.cache import stem_cache
from stemsep.cache.separated import read_kept
from stemsep.errors import StemsepError
from stemsep.mixing.stems import Stems, WeightedStems, open_stems
from stemsep.outputs.job import Job
from stemsep.outputs.recipes import settings_in
from stemsep.outputs.records import open_records
from stemsep.outputs.reuse import reusable_stems
from stemsep.outputs.sources import SourceFile
from stemsep.pipeline.scheduler import Slot
from stemsep.pipeline.separation import kept_name
from stemsep.progress import Monitor
from stemsep.settings.options import PRESETS, Output, Separation
from stemsep_models import Model

_ANY_STEMS = Output(depth="int16")  # files of any depth hold enough for it


@contextmanager
def track_stems(
    job: Job, model: Model, slot: Slot, monitor: Monitor, *, two_will_do: bool
) -> Iterator[tuple[Stems, list[str], list[str]]]:
    """The stems of the job's source, with the back ends that ran and the decoder's warnings.

    They come from the cache, from lossless files of ours, or else from the model, and then stay in
    the cache. With `two_will_do` they may be just `vocals` and `no_vocals`.
    """
    job = replace(job, names={}, output=_ANY_STEMS, force=False, keep_stems=True)
    with open_records() as records:
        source = SourceFile(job.source, records, monitor.cancel)
        slot.kept_as = kept_name(job, source.fingerprint, model)
        is_kept = read_kept(stem_cache.kept_entry(slot.kept_as), job.source)
        written = None if is_kept else _written(job, model, source, monitor, two_will_do)
    if written:
        yield written, [], []
        return
    with slot.separate(job, monitor) as stems:
        backends = [] if is_kept else stems.backends
        yield open_stems({"entry": stems.entry.folder}), backends, stems.warnings


def _written(
    job: Job, model: Model, source: SourceFile, monitor: Monitor, two_will_do: bool
) -> Stems | None:
    outputs = [job.output, *([replace(job.output, two_stems="vocals")] if two_will_do else [])]
    for candidate in (replace(each, output=out) for out in outputs for each in _jobs(job, source)):
        if found := reusable_stems(candidate, model.stems, source):
            with suppress(StemsepError, OSError):
                if audio_digests(found.files, monitor.cancel) == found.digests:
                    stems = open_stems(found.files)
                    gains = np.eye(len(stems.labels)) / found.gain
                    return stems if found.gain == 1 else WeightedStems(stems, gains)
    return None


def _jobs(job: Job, source: SourceFile) -> Iterator[Job]:
    """The job and, unless it asks for a particular separation, those of other presets' files."""
    yield job
    if job.separation != Separation():
        return
    for record in source.of_its_audio():
        made = settings_in(record.recipe)
        used = made.get("model", Separation.model), made.get("overlap", Separation.overlap)
        if used in ((each.model, each.overlap) for each in PRESETS.values()):
            separation = Separation(model=used[0], overlap=used[1])
            yield replace(job, separation=separation, weights=made.get("weights", ""))
