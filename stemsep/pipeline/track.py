"""The one way from a source to its files: for batches, the window, conversion and clusters."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from stemsep.audio.fingerprint import audio_digests
from stemsep.audio.tags import Tags
from stemsep.cache.separated import SeparatedStems
from stemsep.formats import format_for
from stemsep.outputs.job import Job, Result, WrittenFiles
from stemsep.outputs.merge import source_tags, titled
from stemsep.pipeline.analysis import analyze_separated, remarks
from stemsep.progress import Monitor


class ClaimedFiles(Protocol):
    """A track's outputs: an `outputs.claim.Claim`, or a cluster worker's scratch files."""

    finished: Result | None

    def temporary_paths(self) -> dict[str, Path]: ...

    def commit(self, written: WrittenFiles) -> Result: ...


class Station(Protocol):
    """A slot of this machine's scheduler, or a cluster's worker."""

    @property
    def model_folder(self) -> Path | None: ...

    def claim(self, job: Job, monitor: Monitor) -> AbstractContextManager[ClaimedFiles]:
        """Reserve the job's files. Raises StemsepError if one that is in the way has to stay."""

    def send_to_cluster(
        self, job: Job, files: ClaimedFiles, monitor: Monitor
    ) -> WrittenFiles | None:
        """Have another machine write the files. None if the track is to be separated here."""

    def separate(self, job: Job, monitor: Monitor) -> AbstractContextManager[SeparatedStems]:
        """Wait for the network and run it. The next track gets it as the block begins."""

    def check_folders(self) -> None:
        """Raises DiskError if the place for the files has gone."""


def process_track(job: Job, station: Station, monitor: Monitor) -> Result:
    """Claim a track's outputs, separate it, analyse it, write its files and commit them.

    Raises StemsepError or Cancelled, and then leaves no file behind.
    """
    with station.claim(job, monitor) as files:
        if files.finished:
            return files.finished
        written = station.send_to_cluster(job, files, monitor)  # a worker then runs this function
        if written is None:
            with station.separate(job, monitor) as stems:
                tags, lost_tags = source_tags(job) if job.names else (job.known_tags, [])
                analysis, tags = analyze_separated(job, stems, tags, station.model_folder, monitor)
                said = lost_tags + remarks(job, stems, analysis, tags)
                station.check_folders()
                written = _write(job, stems, titled(job, tags), files.temporary_paths(), monitor)
            written = replace(written, analysis=analysis, warnings=written.warnings + said)
        station.check_folders()
        return files.commit(written)


def _write(
    job: Job, stems: SeparatedStems, tags: Tags, paths: Mapping[str, Path], monitor: Monitor
) -> WrittenFiles:
    written = WrittenFiles(digests={}, gain=1, backends=stems.backends, warnings=stems.warnings)
    if not paths:
        return written
    monitor.report("write", 0, stems.seconds)
    headroom = format_for(job.output).write(stems, tags, paths, monitor)
    return replace(
        written,
        digests=audio_digests(paths, monitor.cancel),
        gain=headroom.gain,
        warnings=[*stems.warnings, *headroom.warnings],
    )
