"""Files appear under their final names only when all of them are whole."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def publishing(paths: Mapping[str, Path]) -> Iterator[dict[str, Path]]:
    """Gives a temporary name beside each path, and renames them all if the block succeeds."""
    new_folders = {
        parent for path in paths.values() for parent in path.parents if not parent.exists()
    }
    partial = {name: path.with_name(f".{uuid.uuid4().hex}.partial") for name, path in paths.items()}
    try:
        for path in paths.values():
            path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        for path in partial.values():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        for name, path in paths.items():
            partial[name].replace(path)
    except BaseException:
        for path in partial.values():
            with suppress(OSError):
                path.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()
        raise
