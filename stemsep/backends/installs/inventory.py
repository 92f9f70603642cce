"""`runtimes.json`: the runtimes that `stemsep setup` installed or was shown."""

import importlib.metadata
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from stemsep.errors import StemsepError
from stemsep.system import json_files
from stemsep.system.paths import data_dir

FORMAT = 1
CUDA = "cuda"  # the name of the one install for NVIDIA GPUs; every other is for AMD's
WITH_NVRTC = "nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12", "onnxruntime-gpu"  # or a Toolkit's


@dataclass(frozen=True)
class RuntimeInstall:
    """A Python interpreter that may hold a runtime."""

    name: str  # a later set-up of the same name replaces it
    python: str
    repair: str = "stemsep setup"  # the command that makes it again
    rocm: str | None = None  # the release that it was set up for


def folder() -> Path:
    return data_dir() / "runtimes"


def recorded() -> list[RuntimeInstall]:
    """The recorded installs, newest first. Damaged ones are left out until the next set-up."""
    path = folder() / "runtimes.json"
    record = json_files.read(path)
    version, listed = record.get("format"), record.get("runtimes")
    if isinstance(version, int) and version > FORMAT:
        raise StemsepError(f"{path} has format {version}, from a newer stemsep; upgrade this one.")
    found = (
        [json_files.parse(RuntimeInstall, each) for each in listed] if type(listed) is list else []
    )
    return [install for install in found if install]


def record(installs: list[RuntimeInstall]) -> None:
    runtimes = [asdict(install) for install in installs]
    json_files.write(folder() / "runtimes.json", {"format": FORMAT, "runtimes": runtimes})


def cuda_python() -> str | None:
    """The interpreter that has NVIDIA's compiler, if one does."""
    own = sys.executable if any(map(has_own, WITH_NVRTC)) else None
    return next((install.python for install in recorded() if install.name == CUDA), own)


def has_own(package: str) -> bool:
    """Whether it is installed beside stemsep itself."""
    return any(importlib.metadata.distributions(name=package))


def environment_for(python: str) -> dict[str, str | None]:
    """The changes that keep our own interpreter's paths away from another."""
    return {} if python == sys.executable else {"PYTHONHOME": None, "PYTHONPATH": None}
