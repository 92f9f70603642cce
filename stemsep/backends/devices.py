"""From the text of `-d` to the back ends to try, best first."""

import re

from stemsep.backends.amd.migraphx import Migraphx
from stemsep.backends.amd.rocm import Rocm
from stemsep.backends.backend import Backend
from stemsep.backends.cpu import Cpu
from stemsep.backends.webgpu import WebGpu
from stemsep.errors import UsageError
from stemsep.settings.options import Runtime


def parse_device(device: str) -> tuple[str, int | None]:
    """Its name, and the GPU's number if it has one."""
    pattern = r"(webgpu|cpu|mps)|(auto|migraphx|rocm|cuda)(?::([0-9]{1,4}))?"
    found = re.fullmatch(pattern, device.strip().lower())
    if found is None:
        raise UsageError(
            "The device must be auto, migraphx, migraphx:N, rocm, rocm:N, webgpu or cpu, "
            f"not {device!r}."
        )
    return found[1] or found[2], int(found[3]) if found[3] else None


def backends_for(runtime: Runtime) -> list[Backend]:
    name, number = parse_device(runtime.device)
    everything: list[Backend] = [
        Migraphx(runtime.precision, number, yields=name != "migraphx"),
        Rocm(runtime.precision, number),
        WebGpu(runtime.precision),
        Cpu(runtime.precision, runtime.jobs),
    ]
    if name == "auto":
        return [each for each in everything if each.expected()]
    if name in ("cuda", "mps"):  # Demucs's words for the GPU
        return [each for each in everything[:2] if each.expected()] + everything[2:3]
    return [each for each in everything if each.name == name]
