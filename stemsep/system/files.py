"""Finds stemsep's own files, and replaces one so that a reader sees the old one or the new."""

import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stemsep.system.locks import POLL


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary name with the same suffix, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial{path.suffix}")
    try:
        yield partial
        flush(partial)
        for _ in range(20):
            with suppress(PermissionError):  # on Windows, while somebody reads the old one
                partial.replace(path)
                return
            time.sleep(POLL)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Writes a file through to the disk, so that a power cut cannot leave it full of zeros."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def have_same_bytes(one: Path, other: Path) -> bool:
    """Unlike `filecmp`, it reads large pieces, and goes by no earlier answer."""
    if one.stat().st_size != other.stat().st_size:
        return False
    with one.open("rb") as first, other.open("rb") as second:
        while piece := first.read(1 << 20):
            if piece != second.read(1 << 20):
                return False
    return True


def remove_quietly(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def named_like(folder: Path, pattern: str) -> list[Path]:
    """The entries of a folder whose whole name fits a regular expression.

    The user can point our folders at their own, so nothing is deleted for its place alone.
    """
    return [path for path in folder.glob("*") if re.fullmatch(pattern, path.name)]
