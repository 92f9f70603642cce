"""Claims a job's places, and then puts its files there and records them."""

import dataclasses
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from typing import Any

from stemsep.audio.fingerprint import Fingerprint, opening_digest, stamp
from stemsep.audio.tags import read_tags
from stemsep.errors import StemsepError
from stemsep.outputs import merge
from stemsep.outputs.job import Job, Result, WrittenFiles
from stemsep.outputs.recipes import recipes
from stemsep.outputs.records import Record, Records, open_records
from stemsep.outputs.rule import OutputFolder, TrackFiles, same_gain
from stemsep.outputs.sources import SourceFile
from stemsep.outputs.updates import Changes, carry_over, update_tags
from stemsep.system.disks import require_writable, write_errors
from stemsep.system.files import have_same_bytes
from stemsep.system.staging import claimed, staged


@contextmanager
def claim(job: Job, cancel: Event | None) -> Iterator["Claim"]:
    """Locks the job's places against other threads and runs. Use it on one thread.

    Raises StemsepError if a file that is in the way has to stay. Unless the block reaches
    `commit`, it leaves nothing behind.
    """
    with (
        write_errors(job.folder),
        claimed(job.outputs.values(), cancel),
        open_records() as records,
        ExitStack() as staging,
    ):
        yield Claim(job, records, staging, cancel)


class Claim:
    """A job's places, while it has them to itself."""

    def __init__(
        self, job: Job, records: Records, staging: ExitStack, cancel: Event | None
    ) -> None:
        self._job, self._records, self._staging, self._cancel = job, records, staging, cancel
        self._source = SourceFile(job.source, records, cancel, job.fingerprint)
        self._partial: dict[str, Path] = {}
        self._changes = Changes()
        self._wanted: dict[str, dict[str, Any]] = {}
        self.source = self._source.fingerprint
        self.finished: Result | None = None  # the result, if nothing needs to be separated
        if not job.names:
            return
        existing = self._existing()
        if existing.is_finished():
            records.add(existing.refreshed())
            skipped, changes = existing.skipped(), update_tags(existing, records)
            self.finished = dataclasses.replace(
                skipped,
                updated=changes.updated,
                conflicts=[*skipped.conflicts, *changes.conflicts],
                warnings=[*skipped.warnings, *changes.warnings],
            )
        else:
            existing.to_replace()
            require_writable(job.folder)
            # Before the writer reads them, so that a tag that changes meanwhile is an update.
            self._wanted = merge.wanted_tags(job, existing.had_library())

    def temporary_paths(self) -> dict[str, Path]:
        """Makes the folders, and gives the path to write each stem's file to."""
        self._partial = self._partial or self._staging.enter_context(staged(self._job.outputs))
        return dict(self._partial)

    def commit(self, written: WrittenFiles) -> Result:
        """Gives the files their final names, but only once all of them are whole."""
        replaced = self._put_in_place(written) if self._job.names else []
        return Result(
            input=self._job.source,
            status="done",
            outputs=self._job.asked_for,
            backends=written.backends,
            gain=written.gain,
            warnings=[*written.warnings, *self._changes.warnings],
            analysis=written.analysis,
            replaced=replaced,
            reused=bool(self._job.reuse) and not written.backends,
            conflicts=self._changes.conflicts,
        )

    def _existing(self) -> TrackFiles:
        folder = OutputFolder(self._job.folder, self._records, self._cancel, verify=True)
        return TrackFiles(self._job, self._source, folder)

    def _put_in_place(self, written: WrittenFiles) -> list[str]:
        """Returns the stems whose files were replaced."""
        # Minutes may have passed, in which a file was edited or put in the way.
        existing = self._existing()
        outdated = existing.to_replace()
        new = {stem: self._prepared(stem, existing, written) for stem in self._job.names}
        for stem, file in existing.files.items():
            if stamp(file.path) != file.stamp:
                raise StemsepError(f"{self._job.outputs[stem]} has just changed; run it again.")
        # After a kill, the old and the new file must both be known as ours. If they have the
        # same audio they share a record, which must not run ahead of the file.
        known = {stem: record.file.audio for stem, record in existing.intact.items()}
        self._records.add(new[stem] for stem in new if new[stem].file.audio != known.get(stem))
        self._staging.close()
        self._records.add(new[stem] for stem in new if new[stem].file.audio == known.get(stem))
        return [stem for stem in existing.files if stem in outdated or stem in self._partial]

    def _prepared(self, stem: str, existing: TrackFiles, written: WrittenFiles) -> Record:
        """Completes a temporary file, or drops it if the old one is as good. Gives its record."""
        job, partial, old = self._job, self._partial[stem], existing.intact.get(stem)
        recipe, path = recipes(job)[stem], job.outputs[stem]
        is_current = not job.force and stem not in (*existing.outdated, *existing.wanted_tags)
        if old and is_current and same_gain(old.gain, written.gain):
            del self._partial[stem]
            return existing.refreshed_record(stem)
        own = read_tags(partial)
        wanted = merge.with_found(self._wanted[stem], own)
        history = merge.first_history(wanted, vars(own))
        if old:
            record = existing.refreshed_record(stem)
            history = carry_over(path, partial, record, recipe, wanted, self._changes)
        real_path = existing.folder.path(job.names[stem])
        file = Fingerprint(
            real_path, stamp(partial) or "", written.digests[stem], opening_digest(partial)
        )
        if old and have_same_bytes(path, partial):
            del self._partial[stem]
            file = existing.files[stem].fingerprint()
        return Record(
            name=job.names[stem],
            file=file,
            source=self.source,
            recipe=recipe,
            gain=written.gain,
            warnings=written.warnings,
            place=job.place,
            tags=history,
            marks=old.marks if old else {},
            known=merge.known_digest(job),
            has_library=merge.has_library(job) or bool(old and old.has_library),
            drive=self._source.drive,
        )
