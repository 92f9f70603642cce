"""The stem store: a track's decoded mix and its float stems, before any gain.

It lives in the cache folder, because the temporary folder may be RAM and two hours take 13 GB.
An entry is a folder with one raw file of stereo float32 frames for each part, and one of peaks.
Files only grow, so a player can read them while they are written.
"""

import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock, Timeout

from stemsep.engine.mix import BLOCK
from stemsep.errors import NoSpace
from stemsep.system.disks import size_text
from stemsep.system.files import named_like
from stemsep.system.paths import cache_dir
from stemsep_models import Samples

MIX = "mix"
FRAME_BYTES = 8
PEAK_FRAMES = 256  # frames behind each value of a waveform


@dataclass(frozen=True)
class StoreEntry:
    folder: Path

    def frames(self, part: str) -> int:
        """How much of a part is there so far."""
        try:
            return self._samples(part).stat().st_size // FRAME_BYTES
        except FileNotFoundError:
            return 0

    def read(self, parts: Sequence[str], start: int, stop: int) -> Samples:
        """The sum of some parts, as [2, time]."""
        total = self._read(parts[0], start, stop)
        for part in parts[1:]:
            total += self._read(part, start, stop)
        return total.T

    def read_padded(self, part: str, start: int, stop: int) -> Samples:
        """[2, stop - start], with silence before the part's start and after its end."""
        frames = self._read(part, max(start, 0), max(stop, 0))
        before = min(stop, 0) - min(start, 0)
        after = stop - start - before - len(frames)
        return (np.pad(frames, [(before, after), (0, 0)]) if before or after else frames).T

    def blocks(self, parts: Sequence[str]) -> Iterator[Samples]:
        frames = self.frames(parts[0])
        for start in range(0, frames, BLOCK):
            yield self.read(parts, start, min(start + BLOCK, frames))

    def waveform(self, part: str, first: int = 0) -> Samples:
        """The largest magnitude in each stretch of PEAK_FRAMES, from the `first` stretch on."""
        return np.fromfile(self._peaks(part), np.float32, offset=4 * first)

    def peak(self, parts: Sequence[str]) -> float:
        stretches = [self.waveform(parts[0])] if len(parts) == 1 else self.blocks(parts)
        return max(float(np.abs(stretch).max()) for stretch in stretches)

    def fill(self, parts: Sequence[str], blocks: Iterable[Samples]) -> None:
        """Write blocks [part, 2, time], which must not change afterwards."""
        with ExitStack() as stack:
            writers = [
                _PartWriter(
                    stack.enter_context(self._samples(part).open("wb")),
                    stack.enter_context(self._peaks(part).open("wb")),
                )
                for part in parts
            ]
            # One thread would take longer over a track's stems than a fast GPU does.
            pool = stack.enter_context(ThreadPoolExecutor(len(parts), "store"))
            writing: Iterable[None] = ()
            for block in blocks:  # each is made while the one before is written
                list(writing)
                writing = pool.map(_PartWriter.write, writers, block)
            list(writing)
            for writer in writers:
                writer.finish()

    def require_space(self, frames: int, parts: int) -> None:
        needed, free = frames * parts * FRAME_BYTES, shutil.disk_usage(self.folder).free
        if needed > free:
            raise NoSpace(
                f"The stems need {size_text(needed)} in {cache_dir()} for a while, and "
                f"{size_text(free)} are free; make room, or move it with STEMSEP_CACHE_DIR."
            )

    def _read(self, part: str, start: int, stop: int) -> Samples:
        frames = np.empty((stop - start, 2), np.float32)
        with self._samples(part).open("rb") as file:  # `np.fromfile` makes twice the system calls
            file.seek(start * FRAME_BYTES)
            return frames[: file.readinto(frames.data) // FRAME_BYTES]

    def _samples(self, part: str) -> Path:
        return self.folder / f"{part}.f32"

    def _peaks(self, part: str) -> Path:
        return self.folder / f"{part}.peaks"


class _PartWriter:
    def __init__(self, samples: BinaryIO, peaks: BinaryIO) -> None:
        self._samples, self._peaks = samples, peaks
        self._unbinned = np.empty(0, np.float32)  # magnitudes that do not yet fill a stretch

    def write(self, block: Samples) -> None:
        held = len(self._unbinned)
        values = np.empty(held + block.size, np.float32)
        values[:held] = self._unbinned
        values[held::2], values[held + 1 :: 2] = block
        self._samples.write(values[held:].data)
        self._samples.flush()
        levels, whole = np.abs(values, out=values), len(values) - len(values) % (2 * PEAK_FRAMES)
        self._unbinned = levels[whole:].copy()
        self._peaks.write(levels[:whole].reshape(-1, 2 * PEAK_FRAMES).max(axis=1).tobytes())
        self._peaks.flush()

    def finish(self) -> None:
        if self._unbinned.size:
            self._peaks.write(self._unbinned.max().tobytes())


@contextmanager
def temporary_entry() -> Iterator[StoreEntry]:
    """An entry that lasts as long as the block. Its lock tells it from what a killed run left."""
    sweep_entries()
    _working().mkdir(parents=True, exist_ok=True)
    folder = _working() / uuid.uuid4().hex
    try:
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir()
            yield StoreEntry(folder)
    finally:
        remove_entry(StoreEntry(folder))


def _working() -> Path:
    return cache_dir() / "stems" / "working"


def temporary_folders() -> list[Path]:
    return named_like(_working(), "[0-9a-f]{32}")


def sweep_entries() -> None:
    """Remove the temporary entries of runs that were killed."""
    for folder in temporary_folders():
        with suppress(Timeout):
            with FileLock(folder.with_suffix(".lock"), blocking=False):
                pass
            remove_entry(StoreEntry(folder))


def remove_entry(entry: StoreEntry) -> None:
    shutil.rmtree(entry.folder, ignore_errors=True)
    with suppress(OSError):
        entry.folder.with_suffix(".lock").unlink()
