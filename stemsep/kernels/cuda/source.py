"""Makes CUDA C++ of a kernel. `wgsl.cuh` lets C++ read all of our WGSL but three spellings."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from stemsep.kernels.shader import LIBRARY, Kernel, lines

HEADERS = "wgsl.cuh", "ptx.cuh", "fp16.cuh"
SPELLINGS = {
    r"var<workgroup> (\w+): (.*?>);": r"__shared__ __align__(16) \2 \1;",
    r"(?<=[( ])(\w+): (i32|u32|vec4f|vec4u \*)(?=[,)])": r"\2 \1",  # a parameter
    r"(?<![\w.])\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)(?![\w.])": r"\g<0>f",  # or it would be a double
}


@cache
def read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def constants(**values: float) -> str:
    return lines(f"constexpr auto {name} = {value!r};" for name, value in values.items())


def source(kernel: Kernel) -> str:
    """Its buffers are the members of a struct, whose methods see them as WGSL's functions do."""
    buffers = {
        name: f"{'const ' * bool(index)}{element} *__restrict__ {name}"
        for index, (name, element) in enumerate(kernel.bindings)
    }
    return f"""
{kernel.shared}
struct Kernel {{
{"; ".join(buffers.values())};
{kernel.functions}
}};
extern "C" __global__ void __launch_bounds__({kernel.threads})
ENTRY({", ".join(buffers.values())}) {{
  Kernel{{{", ".join(buffers)}}}.run(blockIdx.x, threadIdx.x);
}}"""


def entry(number: int) -> str:
    return f"kernel{number}"


def module(sources: Sequence[str]) -> str:
    """Kernels that are compiled together. Each is named by its `entry`."""
    kernels = (
        f"namespace of_{entry(number)} {{ {text.replace('ENTRY', entry(number))} }}"
        for number, text in enumerate(sources)
    )
    text = lines([LIBRARY, *kernels])
    for wgsl, cpp in SPELLINGS.items():
        text = re.sub(wgsl, cpp, text)
    return lines([*map(read, HEADERS), text])
