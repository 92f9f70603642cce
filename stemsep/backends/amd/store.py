"""The cache of compiled programs, and of compiles that failed.

MIGraphX names its files after neither the weights nor the precision, and checks nothing when it
loads one. So each key has a folder of its own, with a manifest.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from stemsep.backends import records
from stemsep.system.paths import cache_dir

FORMAT = 1  # part of the folder's name, so that releases leave each other's entries alone
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class ProgramKey:
    weights: str
    graph: str
    precision: Literal["fp32", "mixed"]
    gfx: str
    rocm: str
    runtime: str
    switches: dict[str, str]

    @property
    def name(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:20]


@dataclass(frozen=True)
class CachedProgram:
    key: ProgramKey
    compile_seconds: float
    segment_seconds: float
    hip_graph: bool  # it passes with hipGraph on
    tuned: bool
    files: dict[str, dict[str, Any]] = field(default_factory=dict)  # name: size and sha256

    @classmethod
    def parse(cls, record: dict[str, Any]) -> "CachedProgram":
        return cls(**{**record, "key": ProgramKey(**record["key"])})

    @property
    def folder(self) -> Path:
        return folder() / self.key.name

    @property
    def size(self) -> int:
        return sum(int(file["size"]) for file in self.files.values())


@dataclass(frozen=True)
class FailedCompile:
    """A failure that would only happen again."""

    key: ProgramKey
    reason: str
    wrong: bool = False  # it compiled, and then failed the known segment
    limit: tuple[float, float] | None = None  # seconds and bytes, if it ran into one

    @property
    def log(self) -> Path:
        return folder() / f"{self.key.name}.log"


def folder() -> Path:
    return cache_dir() / "programs" / f"v{FORMAT}"


def find(key: ProgramKey) -> CachedProgram | None:
    """By its manifest alone; `is_whole` reads the files."""
    entry = _read_entry(folder() / key.name)
    return entry if entry and entry.key == key else None


def entries() -> list[CachedProgram]:
    found = [(path, _read_entry(path)) for path in sorted(folder().glob("*/"))]
    return [entry for path, entry in found if entry and entry.folder == path]


def is_whole(entry: CachedProgram) -> bool:
    try:
        return bool(entry.files) and describe_files(entry.folder) == entry.files
    except OSError:
        return False


def describe_files(directory: Path) -> dict[str, dict[str, Any]]:
    files = {}
    for path in _contents(directory):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        files[path.name] = {"size": path.stat().st_size, "sha256": digest}
    return files


def stamp(directory: Path) -> list[tuple[str, int]]:
    """Changes if a provider writes to the folder, which means that it compiled."""
    return [(path.name, path.stat().st_mtime_ns) for path in _contents(directory)]


def new_staging(owner: str) -> Path:
    path = folder() / f"{owner}-{uuid.uuid4().hex}.partial"
    path.mkdir(parents=True)
    return path


def sweep(owner: str) -> None:
    """Remove what a killed `owner` left. The caller holds the lock that keeps others out."""
    for path in folder().glob(f"{owner}-*.partial"):
        shutil.rmtree(path, ignore_errors=True)


def publish(entry: CachedProgram, staging: Path) -> None:
    for path in _contents(staging):
        with path.open("rb") as file:
            os.fsync(file.fileno())
    records.write(staging / MANIFEST, asdict(entry))
    discard(entry.key)
    staging.rename(entry.folder)
    forget([entry.key])


def discard(key: ProgramKey) -> None:
    (folder() / key.name / MANIFEST).unlink(missing_ok=True)  # without it, the rest is no entry
    shutil.rmtree(folder() / key.name, ignore_errors=True)


def remember(refusal: FailedCompile, log: str) -> None:
    folder().mkdir(parents=True, exist_ok=True)
    refusal.log.write_text(f"{refusal.reason}\n\n{log}\n", "utf-8")
    records.write(_refusal_path(refusal.key), asdict(refusal))


def find_refusal(key: ProgramKey) -> FailedCompile | None:
    return _read_refusal(_refusal_path(key))


def refusals() -> list[FailedCompile]:
    paths = sorted(folder().glob("*.failed"), key=lambda path: path.stat().st_mtime_ns)
    return [refusal for path in paths if (refusal := _read_refusal(path))]


def forget(keys: Iterable[ProgramKey]) -> None:
    for key in keys:
        _refusal_path(key).unlink(missing_ok=True)
        _refusal_path(key).with_suffix(".log").unlink(missing_ok=True)


def _contents(directory: Path) -> list[Path]:
    return sorted(path for path in directory.glob("*") if path.name != MANIFEST)


def _refusal_path(key: ProgramKey) -> Path:
    return folder() / f"{key.name}.failed"


def _read_entry(directory: Path) -> CachedProgram | None:
    try:
        return CachedProgram.parse(records.read(directory / MANIFEST))
    except (KeyError, TypeError):
        return None


def _read_refusal(path: Path) -> FailedCompile | None:
    record = records.read(path)
    try:
        return FailedCompile(**{**record, "key": ProgramKey(**record["key"])})
    except (KeyError, TypeError):
        return None
