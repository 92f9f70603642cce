"""Estimates how long sources are, and how much room their outputs will take."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from stemsep.audio.decode.source import open_source
from stemsep.audio.fingerprint import stamp
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.formats import format_for
from stemsep.outputs.job import Job, Result
from stemsep.settings.options import Output
from stemsep.system.disks import space_warning

_SAMPLED = 16  # files of each kind whose headers stand for the rest


class Estimate(NamedTuple):
    size: int  # the bytes that a plan will add; a job that replaces its files adds none
    warning: str | None  # if they will not fit
    seconds: dict[Path, float]  # of each readable source that has to go through the model


def estimate_plan(
    steps: Iterable[Job | Result], folder: Path, cancel: Event | None = None
) -> Estimate:
    """For the steps of one plan, whose jobs have the same output."""
    jobs = [step for step in steps if isinstance(step, Job)]
    new = [job for job in jobs if not stamp(job.folder / next(iter(job.names.values())))]
    separated = [job.source for job in jobs if job.needs_model]
    sources = dict.fromkeys([*separated, *(job.source for job in new)])
    found = _estimates(sources, jobs[0].output, cancel) if jobs else {}
    size = round(sum(len(job.names) * found[job.source].size for job in new if job.source in found))
    seconds = {source: found[source].seconds for source in separated if source in found}
    return Estimate(size, space_warning(folder, size), seconds)


def estimated_size(job: Job) -> int:
    """Roughly, the bytes of a job's files."""
    found = _estimates([job.source], job.output, None)
    return round(len(job.names) * sum(each.size for each in found.values()))


class _Amount(NamedTuple):
    seconds: float
    size: float  # of one output file


def _estimates(
    sources: Iterable[Path], output: Output, cancel: Event | None
) -> dict[Path, _Amount]:
    """For each source, from its size and the headers of a few sources of its kind."""
    kinds: dict[str, list[tuple[Path, int]]] = defaultdict(list)
    for path in sources:
        raise_if_cancelled(cancel)
        with suppress(OSError):
            kinds[path.suffix.lower()].append((path, path.stat().st_size))
    estimates: dict[Path, _Amount] = {}
    for files in kinds.values():
        read, seconds, written = 0, 0.0, 0.0
        for path, size in files[:: len(files) // _SAMPLED + 1]:
            raise_if_cancelled(cancel)
            with suppress(StemsepError), open_source(path) as source:
                if length := (source.info.frames or 0) / source.info.sample_rate:
                    written += length * format_for(output).bytes_per_second(source.info)
                    read, seconds = read + size, seconds + length
        for path, size in files:
            share = size / max(read, 1)
            estimates[path] = _Amount(share * seconds, share * written)
    return estimates
