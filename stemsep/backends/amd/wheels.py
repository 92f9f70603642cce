"""Reads the table of AMD's wheels."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Wheels:
    python: str  # such as "3.12"
    packages: tuple[str, ...]
    indexes: tuple[str, ...] = ()


def is_supported(gfx: str) -> bool:
    return gfx in _table()["supported"]


def for_rocm(rocm: str, gfx: str) -> Wheels | None:
    rows = {
        version: row
        for row in _table()["release"]
        for version in row["rocm"]
        if version.split(".")[:2] == rocm.split(".")[:2] and gfx in row.get("only", [gfx])
    }
    if not rows:
        return None
    version = rocm if rocm in rows else list(rows)[-1]
    row = rows[version]
    packages = tuple(each.format(rocm=version.removesuffix(".0")) for each in row["packages"])
    return Wheels(row["python"], packages, tuple(row.get("indexes", ())))


def with_rocm_itself(gfx: str) -> Wheels | None:
    """For a machine that has only the kernel's driver."""
    extra = _table()["without_rocm"]
    wheels = for_rocm(extra["rocm"], gfx)
    if wheels is None or not is_supported(gfx):
        return None
    packages = (*wheels.packages, *(each.format(gfx=gfx) for each in extra["packages"]))
    return Wheels(wheels.python, packages, (*wheels.indexes, *extra["indexes"]))


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("wheels.toml").read_text("utf-8"))
