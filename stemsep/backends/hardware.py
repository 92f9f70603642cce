"""What the machine has, read from the kernel's files without loading any driver."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

VENDORS = {0x1002: "AMD", 0x10DE: "NVIDIA", 0x8086: "Intel"}
INTEGRATED = re.compile(r"gfx(90[29c]|103[3567]|1103|115.)")


@dataclass(frozen=True)
class Gpu:
    name: str
    vendor: str
    gfx: str = ""  # AMD's name for the instruction set
    memory: int = 0  # bytes, or 0 if unknown
    integrated: bool = False
    denied: str = ""  # a device file that this user may not open
    number: int | None = None  # the N of `-d migraphx:N`; None if ROCm would not see it
    hip_index: int = 0  # for HIP_VISIBLE_DEVICES
    compute_units: int = 0
    uuid: str = ""

    def __str__(self) -> str:
        return f"{self.name}, {self.gfx}" if self.gfx else self.name


def system(path: str) -> Path:
    """A system file. STEMSEP_SYSROOT stands in for `/`, to replay another machine's files."""
    return Path(os.environ.get("STEMSEP_SYSROOT") or "/", path)


def may_have_gpu() -> bool:
    nodes = ("dri/renderD*", "nvidia[0-9]*", "dxg")
    return sys.platform != "linux" or any(any(system("dev").glob(node)) for node in nodes)


def is_wsl() -> bool:
    return system("dev/dxg").exists() and not system("dev/kfd").exists()


def gpus() -> list[Gpu]:
    """Every GPU that Linux shows, best first. Elsewhere only WebGPU can tell."""
    amd = amd_gpus()
    others = [gpu for gpu in _other_gpus() if not (amd and gpu.vendor == "AMD")]
    return sorted([*amd, *others], key=lambda gpu: gpu.integrated)


def amd_gpus() -> list[Gpu]:
    """Those that have a compute driver, best first."""
    found = _wsl_gpus(rocm_folder()) if is_wsl() else _kfd_gpus()
    listed = _visible([gpu for gpu in found if not gpu.denied], "ROCR_VISIBLE_DEVICES")
    hip = "HIP_VISIBLE_DEVICES" if "HIP_VISIBLE_DEVICES" in os.environ else "CUDA_VISIBLE_DEVICES"
    places = {
        id(gpu): replace(gpu, number=number, hip_index=[*map(id, listed)].index(id(gpu)))
        for number, gpu in enumerate(_visible(listed, hip))
    }
    return sorted(
        (places.get(id(gpu), gpu) for gpu in found),
        key=lambda gpu: (gpu.number is None, gpu.integrated, -gpu.compute_units),
    )


def rocm_folder() -> Path | None:
    named = [Path(folder) for folder in [os.environ.get("ROCM_PATH")] if folder]
    versioned = sorted(system("opt").glob("rocm-*"), key=_numbers, reverse=True)
    folders = [*named, system("opt/rocm"), system("opt/rocm/core"), *versioned]
    return next((each for each in folders if (each / ".info/version").is_file()), None)


def rocm_version() -> str | None:
    folder = rocm_folder()
    return _read(folder / ".info/version").partition("-")[0] or None if folder else None


def _kfd_gpus() -> list[Gpu]:
    found = []
    for node in sorted(system("sys/class/kfd/kfd/topology/nodes").glob("*"), key=_numbers):
        facts = _properties(node / "properties")
        if not facts.get("simd_count"):
            continue
        version = facts.get("gfx_target_version", 0)
        gfx = f"gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        render = f"renderD{facts.get('drm_render_minor')}"
        nodes = ("dev/kfd", f"dev/dri/{render}")
        denied = [each for each in nodes if not os.access(system(each), os.R_OK | os.W_OK)]
        gpu = Gpu(
            name=_amd_name(render, facts.get("device_id", 0)),
            vendor="AMD",
            gfx=gfx,
            memory=_properties(node / "mem_banks/0/properties").get("size_in_bytes", 0),
            integrated=bool(INTEGRATED.fullmatch(gfx)),
            denied=f"/{denied[0]}" if denied else "",
            compute_units=facts["simd_count"] // (facts.get("simd_per_cu") or 1),
            uuid=f"GPU-{facts.get('unique_id', 0):016x}",
        )
        found.append(gpu)
    return found


@cache
def _wsl_gpus(folder: Path | None) -> list[Gpu]:
    """WSL2 has no compute driver to read, but ROCm's own tool can ask Windows."""
    if folder is None:
        return []
    agents = []
    with suppress(OSError, subprocess.SubprocessError):
        tool = shutil.which("rocminfo", path=folder / "bin") or "rocminfo"
        listing = subprocess.run([tool], capture_output=True, text=True, timeout=3).stdout
        agents = re.findall(r"Name:\s+(gfx\w+)\s.*?Marketing Name:[ \t]*([^\n]*)", listing, re.S)
    return [
        Gpu(name.strip(), "AMD", gfx, integrated=bool(INTEGRATED.fullmatch(gfx)))
        for gfx, name in agents
    ] or [Gpu("GPU under WSL2", "AMD")]


def _other_gpus() -> list[Gpu]:
    found = [
        Gpu(model[1], "NVIDIA")
        for path in system("proc/driver/nvidia/gpus").glob("*/information")
        if (model := re.search(r"Model:\s*(.+)", _read(path)))
    ]
    named = {gpu.vendor for gpu in found}
    for path in sorted(system("sys/class/drm").glob("renderD*/device/vendor")):
        vendor = VENDORS.get(int(_read(path) or "0", 16))
        if vendor and vendor not in named:
            # Intel's built-in graphics always sit at this PCI address.
            built_in = path.parent.resolve().name == "0000:00:02.0"
            found.append(Gpu(f"{vendor} GPU", vendor, integrated=built_in))
    return found


def _amd_name(render: str, device_id: int) -> str:
    device = system(f"sys/class/drm/{render}/device")
    revision = _read(device / "revision").removeprefix("0x")
    table = _read(system("usr/share/libdrm/amdgpu.ids"))
    listed = re.search(rf"^{device_id:04X},\s*{revision},\s*(.+)", table, re.M | re.I)
    return listed[1] if listed else _read(device / "product_name") or "AMD GPU"


def _visible(candidates: list[Gpu], variable: str) -> list[Gpu]:
    """As ROCm reads such a list: indices or UUIDs, up to the first that names nothing."""
    if variable not in os.environ:
        return candidates
    names = {str(index): gpu for index, gpu in enumerate(candidates)}
    names |= {gpu.uuid.lower(): gpu for gpu in candidates if gpu.uuid}
    chosen = []
    for word in os.environ[variable].lower().replace(" ", "").split(","):
        if word not in names:
            break
        chosen.append(names[word])
    return chosen


def _properties(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", _read(path))}


def _read(path: Path) -> str:
    """Empty if it cannot be read, as a container's hidden GPUs cannot."""
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def _numbers(path: Path) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path.name)]
