"""Room on the output's disk, and disks that fill up or go away."""

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

from stemsep.audio.decode.source import open_source
from stemsep.errors import DiskError, StemsepError, raise_if_cancelled
from stemsep.jobs.job import Job
from stemsep.jobs.outputs.formats import exporter_for

_SAMPLED = 16  # files of each kind whose headers stand for the rest
_FULL = (errno.ENOSPC, errno.EDQUOT)
_GONE = (errno.EIO, errno.EROFS, errno.ENODEV, errno.ENXIO, errno.ESTALE, errno.ENOTCONN)
_RESUME = "and run the same command again to go on"


@contextmanager
def write_errors(folder: Path) -> Iterator[None]:
    """Explains a failed write, and tells those that every later track would meet."""
    try:
        yield
    except OSError as error:
        where = error.filename2 or error.filename or folder
        message = f"Cannot write to {where}: {error.strerror or error}"
        if error.errno in _FULL:
            raise DiskError(f"{message}; make room, {_RESUME}.") from error
        if error.errno in _GONE:
            raise DiskError(f"{message}; check the drive, {_RESUME}.") from error
        raise StemsepError(f"{message}.") from error


def require_writable(folder: Path) -> None:
    base = _nearest_existing(folder)
    if base is None:
        raise DiskError(f"Cannot write to {folder}: its drive is not there.")
    if not base.is_dir():
        raise DiskError(f"Cannot write to {folder}: {base} is not a folder.")
    if not os.access(base, os.W_OK):
        raise DiskError(f"Cannot write to {folder}: {base} is read-only; choose another folder.")


class Drives:
    """Notices an unplugged drive. Its mount point may still be a folder, on the system's disk."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        folders = {folder for job in jobs for folder in (job.folder, job.source.parent)}
        self._devices = {folder: _device(folder) for folder in folders}

    def check(self, folder: Path) -> None:
        if _device(folder) != self._devices[folder]:
            raise DiskError(f"The drive of {folder} is gone; connect it, {_RESUME}.")


def estimated_size(jobs: Sequence[Job], cancel: Event | None = None) -> int:
    """The bytes that the jobs will add, going by the headers of a few files of each kind."""
    kinds: dict[str, list[tuple[Job, int]]] = defaultdict(list)
    for job in jobs:
        raise_if_cancelled(cancel)
        with suppress(OSError):
            if not (job.folder / next(iter(job.names.values()))).exists():
                kinds[job.source.suffix.lower()].append((job, job.source.stat().st_size))
    total = 0.0
    for files in kinds.values():
        read, written = 0, 0.0
        for job, size in files[:: len(files) // _SAMPLED + 1]:
            raise_if_cancelled(cancel)
            with suppress(StemsepError), open_source(job.source) as source:
                if source.info.frames:
                    rate = len(job.names) * exporter_for(job.output).bytes_per_second(source.info)
                    written += rate * source.info.frames / source.info.sample_rate
                    read += size
        total += sum(size for _, size in files) * written / max(read, 1)
    return round(total)


def space_warning(folder: Path, needed: int) -> str | None:
    base = _nearest_existing(folder)
    if base is None or needed <= (free := shutil.disk_usage(base).free):
        return None
    return (
        f"The stems will take about {size_text(needed)}, and {folder} has {size_text(free)} free; "
        "the run will stop when the disk is full."
    )


def size_text(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def _nearest_existing(folder: Path) -> Path | None:
    folder = folder.absolute()
    return next(filter(os.path.exists, (folder, *folder.parents)), None)


def _device(folder: Path) -> int | None:
    with suppress(OSError):
        if base := _nearest_existing(folder):
            return base.stat().st_dev
    return None
