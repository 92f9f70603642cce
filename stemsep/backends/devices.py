"""From the text of `-d` to the back ends to try, best first."""

import re

from stemsep.backends.backend import Backend
from stemsep.backends.cpu import Cpu
from stemsep.backends.webgpu import WebGpu
from stemsep.errors import UsageError
from stemsep.options import Runtime


def backends_for(runtime: Runtime) -> list[Backend]:
    found = re.fullmatch(
        r"(auto|webgpu|cpu|mps)|(migraphx|rocm|cuda)(?::(\d+))?", runtime.device.strip().lower()
    )
    if found is None:
        raise UsageError(
            "The device must be auto, migraphx, migraphx:N, rocm, rocm:N, webgpu or cpu, "
            f"not {runtime.device!r}."
        )
    name = found[1] or found[2]
    gpus: list[Backend] = [WebGpu(runtime.precision)]
    cpu = Cpu(runtime.precision, runtime.jobs)
    if name == "cpu":
        return [cpu]
    if name == "auto":
        return [*(each for each in gpus if each.expected()), cpu]
    return gpus
