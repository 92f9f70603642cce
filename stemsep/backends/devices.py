"""From the text of `-d` to the back ends to try, best first."""

import re

from stemsep.backends import hardware
from stemsep.backends.amd.migraphx import Migraphx
from stemsep.backends.amd.rocm import Rocm
from stemsep.backends.backend import Backend
from stemsep.backends.cpu import Cpu
from stemsep.backends.cuda.backend import Cuda
from stemsep.backends.webgpu import WebGpu
from stemsep.errors import UsageError
from stemsep.settings.options import Runtime


def parse_device(device: str) -> tuple[str, int | None]:
    """Its name, and the GPU's number if it has one."""
    pattern = r"(webgpu|cpu|mps)|(auto|migraphx|rocm|cuda)(?::([0-9]{1,4}))?"
    found = re.fullmatch(pattern, device.strip().lower())
    if found is None:
        raise UsageError(
            "The device must be auto, migraphx, migraphx:N, rocm, rocm:N, cuda, cuda:N, "
            f"webgpu or cpu, not {device!r}."
        )
    return found[1] or found[2], int(found[3]) if found[3] else None


def backends_for(runtime: Runtime) -> list[Backend]:
    name, number = parse_device(runtime.device)
    cuda, webgpu = Cuda(runtime.precision, number), WebGpu(runtime.precision)
    amd: list[Backend] = [
        Migraphx(runtime.precision, number, yields=name != "migraphx"),
        Rocm(runtime.precision, number),
    ]
    cpu = Cpu(runtime.precision, runtime.jobs)
    if name == "cuda" and cuda.expected():
        return [cuda]
    if name not in ("auto", "cuda", "mps"):  # the last two are Demucs's words for the GPU
        return [each for each in (*amd, webgpu, cpu) if each.name == name]
    if all(gpu.integrated for gpu in hardware.amd_gpus()):
        native = [cuda, *amd]
    else:  # a number then counts AMD's cards
        native = [*amd, cuda] if number is None else amd
    native = [each for each in native if each.expected()]
    if name != "auto":
        return [*native, webgpu]
    return [*native, *(each for each in (webgpu, cpu) if each.expected())]
