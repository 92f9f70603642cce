"""Lists and clears the cache, and moves compiled programs between machines."""

import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stemsep.backends.migraphx import background, recipes, store
from stemsep.backends.migraphx.archive import export_programs, import_programs
from stemsep.backends.migraphx.background import RunningCompile
from stemsep.backends.migraphx.store import CachedProgram, FailedCompile, ProgramKey
from stemsep.cache import stem_cache, stems
from stemsep.errors import StemsepError, UsageError
from stemsep.system import cache_users
from stemsep.system.files import named_like
from stemsep.system.paths import cache_dir
from stemsep_models import CATALOG

__all__ = ["export_programs", "import_programs"]


def _graph_paths() -> list[Path]:
    """The graphs, what they were compiled to, and the CPU's answers to the known segment."""
    names = r"[0-9a-f]{16}-\d+-v\d+-[\w-]+(\.lock|\.partial|\.zip)?"
    graphs = named_like(cache_dir() / "graphs", names)
    return graphs + named_like(cache_dir() / "known", r"[0-9a-f]{64}[-\d]+\.npz")


def _weight_paths() -> list[Path]:
    """The weights of the catalog's models alone, since `hub` is a name that others use too."""
    folders = {getattr(entry.source, "repository", None) for entry in CATALOG.values()}
    names = r".+\.(th|safetensors|ckpt|yaml|sha256|lock|partial)"
    hub = cache_dir() / "hub"
    found = [path for each in filter(None, folders) for path in named_like(hub / each, names)]
    return found + named_like(hub, r"keynet\.(pt|lock|partial)")


# What stemsep made, and nothing else, in each part of the cache.
PARTS: dict[str, Callable[[], list[Path]]] = {
    "programs": store.own_paths,
    "graphs": _graph_paths,
    "stems": lambda: stems.temporary_folders() + stem_cache.kept_folders(),
    "weights": _weight_paths,
}


@dataclass(frozen=True)
class CacheState:
    folder: Path
    sizes: dict[str, int]  # bytes in each of PARTS
    programs: list[CachedProgram]
    failures: list[FailedCompile]
    compile: RunningCompile | None


def state() -> CacheState:
    sizes = {part: _size(part) for part in PARTS}
    return CacheState(cache_dir(), sizes, store.programs(), store.failures(), background.running())


def describe(key: ProgramKey) -> str:
    """A compiled program's weights, recipe and machine, in words."""
    how = recipes.describe(key)
    return f"weights {key.weights[:8]} ({how}) for {key.gfx}, ROCm {key.rocm}, {key.runtime}"


@dataclass(frozen=True)
class Cleared:
    parts: list[str]
    freed: int  # bytes
    kept: str  # a sentence about the parts that another process uses, or nothing


def clear(parts: Collection[str]) -> Cleared:
    """Delete those parts, but for what another process uses. A compile is ended first."""
    if unknown := [part for part in parts if part not in PARTS]:
        raise UsageError(f"The cache has no {unknown[0]!r}; choose from {', '.join(PARTS)}.")
    parts = list(dict.fromkeys(parts))
    before = sum(map(_size, parts))
    shared = [part for part in parts if part != "stems"]  # stems have a lock each
    try:
        with cache_users.others() as users:
            if shared and not users:
                background.stop()
                for path in [path for part in shared for path in PARTS[part]()]:
                    _remove(path)
        if "stems" in parts:
            stems.sweep_entries()
            stem_cache.trim(0)
    except OSError as error:
        raise StemsepError(f"Cannot remove {error.filename}: {error.strerror}.") from error
    freed = max(before - sum(map(_size, parts)), 0)
    if not (shared and users):
        return Cleared(parts, freed, "")
    kept = f"Kept {', '.join(shared)}: another stemsep (process {users[0]}) is using them."
    return Cleared([part for part in parts if part not in shared], freed, kept)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _size(part: str) -> int:
    total = 0
    for path in PARTS[part]():
        with suppress(OSError):  # another run is changing it
            total += sum(each.stat().st_size for each in (path, *path.rglob("*")) if each.is_file())
    return total
