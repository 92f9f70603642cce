"""One track, from its file to its stems' files."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from stemsep.engine.engine import Engine
from stemsep.errors import StemsepError
from stemsep.jobs.disks import require_writable, write_errors
from stemsep.jobs.job import Job, Result
from stemsep.jobs.outputs.formats import exporter_for
from stemsep.jobs.resume import Survey, recipes
from stemsep.jobs.separate import Separated, fill_entry
from stemsep.progress import Watcher
from stemsep.store.fingerprint import Fingerprint, audio_digest, fingerprint_source, stamp
from stemsep.store.records import Record, Records, open_records
from stemsep.store.stems import StoreEntry, temporary_entry
from stemsep.system.paths import cache_dir
from stemsep.system.staging import claimed, staged


def run_job(job: Job, engine: Engine, watcher: Watcher) -> Result:
    """Skip the job, or do it through a temporary entry.

    Raises StemsepError or Cancelled, and then leaves nothing behind.
    """
    with ExitStack() as stack:

        def separate() -> tuple[StoreEntry, Separated]:
            stems = engine.models.load(job.separation.model, watcher).stems
            exporter = exporter_for(job.output)
            parts = list(exporter.files(stems).values())
            if job.output.two_stems and job.separation.residual != "none":
                del parts[1]  # whichever networks run, the rest adds up to the mix less the one
            wanted = set().union(*parts)
            with write_errors(cache_dir()):
                entry = stack.enter_context(temporary_entry())
                return entry, fill_entry(entry, job, engine, watcher, wanted, exporter.check_length)

        return _run(job, separate, watcher)


def export_entry(entry: StoreEntry, track: Separated, job: Job, watcher: Watcher) -> Result:
    """`run_job` for an entry that `fill_entry` has filled, with the job's `separation`."""
    return _run(job, lambda: (entry, track), watcher, track.source)


def foresee(job: Job) -> Job | Result:
    """The job's result, if `run_job` would skip or refuse it; otherwise the job."""
    if stamp(job.source) and not any(stamp(f"{job.folder}/{name}") for name in job.names.values()):
        return job
    with open_records() as records:
        survey = Survey(job, records, None)
        try:
            if not job.force and (finished := survey.finished(read=True)):
                return survey.skipped(finished)
            survey.check_replaceable()
            fingerprint_source(job.source)
        except StemsepError as error:
            return Result(input=job.source, status="failed", error=str(error))
    return job


def _run(
    job: Job,
    obtain: Callable[[], tuple[StoreEntry, Separated]],
    watcher: Watcher,
    source: Fingerprint | None = None,
) -> Result:
    started = time.monotonic()
    with (
        write_errors(job.folder),
        claimed(job.outputs.values(), watcher.cancel),
        open_records() as records,
    ):
        survey = Survey(job, records, watcher.cancel, source)
        if not job.force and (finished := survey.finished(read=True)):
            records.add(survey.refreshed(finished))
            return survey.skipped(finished)
        survey.check_replaceable()
        require_writable(job.folder)
        result = _publish(job, *obtain(), records, watcher)
    return replace(result, seconds=time.monotonic() - started)


def _publish(
    job: Job, entry: StoreEntry, track: Separated, records: Records, watcher: Watcher
) -> Result:
    watcher.report("write", 0, entry.frames(track.stems[0]) / track.sample_rate)
    with staged(job.outputs) as partial:
        room = exporter_for(job.output).write(entry, track, job, partial, watcher)
        warnings = [*track.warnings, *room.warnings]
        digests = {stem: audio_digest(path, watcher.cancel) for stem, path in partial.items()}
        # Minutes may have passed, in which a file was edited or put in the way.
        survey = Survey(job, records, watcher.cancel, track.source)
        survey.check_replaceable()
        written = []
        for stem, recipe in recipes(job).items():
            audio = digests[stem]
            old = None if job.force else survey.recognised(stem)
            # A Stem file's recipe also has names and colours, which the digest does not see.
            same_labels = job.output.format != "stem" or (old and old.recipe == recipe)
            if old and old.file.audio == audio and same_labels:
                del partial[stem]  # the file stays, with any cues that were put in its tags
                file = survey.as_found(stem, old)
            else:
                file = Fingerprint(survey.real_paths[stem], stamp(partial[stem]) or "", audio)
            written.append(Record(job.names[stem], file, track.source, recipe, room.gain, warnings))
        # Before the renames, so that after a kill both the old and the new files are known as ours.
        records.add(written)
    records.forget_replaced(written)
    return Result(
        input=job.source,
        status="done",
        outputs=job.outputs,
        backends=track.backends,
        gain=room.gain,
        warnings=warnings,
    )
