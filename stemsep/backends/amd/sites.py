"""The Python installations that may hold a runtime for AMD GPUs."""

import importlib.metadata
import re
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from stemsep.backends import hardware, records
from stemsep.errors import StemsepError
from stemsep.system.paths import data_dir

FORMAT = 1
OWN_PACKAGES = ("onnxruntime-migraphx", "onnxruntime-rocm", "onnxruntime-ep-migraphx", "migraphx")


@dataclass(frozen=True)
class Site:
    name: str  # a later set-up of the same name replaces it
    python: str
    repair: str = "stemsep setup"  # the command that makes it again
    rocm: str | None = None  # the release that it was set up for


def folder() -> Path:
    return data_dir() / "runtimes"


def recorded() -> list[Site]:
    """What `stemsep setup` made or was shown, newest first."""
    path = folder() / "runtimes.json"
    record = records.read(path)
    try:
        if record.get("format", FORMAT) > FORMAT:
            raise StemsepError(
                f"{path} has format {record['format']}, from a newer stemsep; upgrade this one."
            )
        return [Site(**each) for each in record.get("runtimes", [])]
    except TypeError:  # damaged, and the next set-up writes it anew
        return []


def record(sites: list[Site]) -> None:
    runtimes = [asdict(site) for site in sites]
    records.write(folder() / "runtimes.json", {"format": FORMAT, "runtimes": runtimes})


def with_providers() -> list[Site]:
    """Judged by their files alone, since starting each interpreter would slow every run."""
    sites = recorded()
    if any(any(importlib.metadata.distributions(name=name)) for name in OWN_PACKAGES):
        sites.append(Site("stemsep's own environment", sys.executable))
    for prefix in ("usr", "usr/local"):
        for package in hardware.system(prefix).glob("lib*/python3*/*-packages/onnxruntime"):
            python = hardware.system("usr/bin") / package.parent.parent.name
            if python.exists():  # else an upgrade left the package behind
                sites.append(Site("the system's Python", str(python)))
    return _distinct(sites)


def native_versions() -> list[str]:
    """The Python versions for which ROCm ships its own `migraphx` module."""
    rocm = hardware.rocm_folder()
    modules = sorted(rocm.glob("lib/migraphx.cpython-*")) if rocm else []
    minors = [int(found[1]) for each in modules if (found := re.search(r"-3(\d+)", each.name))]
    return [f"3.{minor}" for minor in sorted(minors, reverse=True) if minor >= 10]


def with_native() -> list[Site]:
    sites = with_providers()
    for version in native_versions():
        if version == f"3.{sys.version_info.minor}":
            sites.append(Site("stemsep's own environment", sys.executable))
        elif (python := hardware.system(f"usr/bin/python{version}")).exists():
            sites.append(Site("the system's Python", str(python)))
    return _distinct(sites)


def _distinct(sites: list[Site]) -> list[Site]:
    first: dict[str, Site] = {}
    for site in sites:
        first.setdefault(site.python, site)
    return list(first.values())
