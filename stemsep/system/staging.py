"""Files appear under their final names only when all of them are whole."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from filelock import FileLock, Timeout

from stemsep.errors import raise_if_cancelled
from stemsep.system.locks import POLL
from stemsep.system.paths import data_dir


@contextmanager
def publishing(paths: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """Gives a temporary name beside each path, and renames them all if the block succeeds."""
    with claimed(paths.values()), staged(paths) as partial:
        yield partial


@contextmanager
def claimed(paths: Iterable[Path], cancel: Event | None = None) -> Iterator[None]:
    """Waits until no other thread or run is writing these paths, and keeps them for this one.

    Each claim is a lock and a note of its path, from which `sweep` finds what a killed run left.
    """
    _claims().mkdir(parents=True, exist_ok=True)
    real_paths = [os.path.realpath(path.parent) + os.sep + path.name for path in paths]
    with ExitStack() as stack:
        for key, path in sorted({_key(path): path for path in real_paths}.items()):
            note = _claims() / f"{key}.path"
            while not _take(note, stack, POLL):
                raise_if_cancelled(cancel)
            note.write_bytes(os.fsencode(path))
        yield


@contextmanager
def staged(paths: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """`publishing`, for paths that are claimed. A name removed from the result is not renamed."""
    new_folders = {
        parent for path in paths.values() for parent in path.parents if not parent.exists()
    }
    partial = {name: _partial(path) for name, path in paths.items()}
    try:
        for path in partial.values():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.touch()
        yield partial
        for path in partial.values():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        for name, path in partial.items():
            path.replace(paths[name])
        for folder in {path.parent for path in paths.values()}:
            _flush_names(folder)
    finally:
        for path in paths.values():
            _remove(_partial(path))
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()  # only if nothing came of it


def sweep() -> None:
    """Remove the partial files of runs that were killed."""
    for lock in list(_claims().glob("*.lock")):
        note = lock.with_suffix(".path")
        with suppress(OSError), ExitStack() as stack:
            if _take(note, stack, 0):
                _partial(Path(os.fsdecode(note.read_bytes()))).unlink()


def _take(note: Path, stack: ExitStack, timeout: float) -> bool:
    lock = note.with_suffix(".lock")
    try:
        held = FileLock(lock).acquire(timeout)
    except Timeout:
        return False
    # A lock's file can go safely only while it is held; but on Windows, only after that.
    if os.name == "nt":
        stack.callback(_remove, lock)
    stack.enter_context(held)
    stack.callback(_remove, lock)
    stack.callback(_remove, note)
    return True


def _flush_names(folder: Path) -> None:
    """So that a rename outlasts a power cut. Windows and some network drives cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _claims() -> Path:
    return data_dir() / "claims"


def _partial(path: Path) -> Path:
    return path.parent / f".{_key(path.name)}.partial"


def _key(text: str) -> str:
    return hashlib.sha256(os.fsencode(text.casefold())).hexdigest()[:24]
