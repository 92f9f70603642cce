"""Plans a graph for CUDA, and compiles the plan."""

import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from stemsep.kernels.cuda.attention import attention
from stemsep.kernels.cuda.product import product
from stemsep.kernels.cuda.program import Compiled, Layout, Place, Step
from stemsep.kernels.cuda.source import entry, module, source
from stemsep.kernels.planner import TEMPLATES, Plan, Templates, plan_graph
from stemsep.kernels.shader import Limits
from stemsep.kernels.values import Attention, Product

Compile = Callable[[Sequence[str]], list[bytes]]  # from modules to a card's machine code

# Indices are 32-bit integers. A card can interrupt a kernel, so none has to run in parts.
LIMITS = Limits(shared_bytes=48 * 1024, buffer_bytes=2**32 - 1, submission_work=1e18)
ALIGNMENT = 256
TURING = 75  # the first with these instructions for the tensor cores
MODULES = 16  # which compile side by side; the start of each takes a turn that they cannot share


def plan_for_cuda(path: Path, capability: int) -> Plan:
    for_fp16: Templates = {Product: product, Attention: attention} if capability >= TURING else {}
    return plan_graph(path, LIMITS, TEMPLATES | for_fp16)


def build(plan: Plan, compile: Compile) -> Compiled:
    sources = [source(kernel) for kernel in plan.kernels]
    numbers = {text: number for number, text in enumerate(dict.fromkeys(sources))}
    shares = (list(numbers)[first::MODULES] for first in range(min(MODULES, len(numbers))))

    *starts, size = _starts([each.bytes for each in plan.constants])
    constants, places = np.zeros(size, np.uint8), {}
    for buffer, start in zip(plan.constants, starts, strict=True):
        contents = np.ascontiguousarray(buffer.contents).reshape(-1).view(np.uint8)
        constants[start : start + contents.size] = contents
        places[buffer] = Place(is_constant=True, offset=start)
    *slots, working_bytes = _starts(plan.slot_bytes)
    places |= {x: Place(is_constant=False, offset=slots[slot]) for x, slot in plan.slots.items()}

    steps = [
        Step(
            module=numbers[text] % MODULES,
            entry=entry(numbers[text] // MODULES),
            groups=len(kernel.groups),
            threads=kernel.threads,
            buffers=[places[buffer] for buffer in (kernel.output, *kernel.inputs)],
        )
        for kernel, text in zip(plan.kernels, sources, strict=True)
    ]
    ports = {name: places[x].offset for name, x in (plan.inputs | plan.outputs).items()}
    layout = Layout(steps, ports, working_bytes)
    return Compiled(layout, compile([module(share) for share in shares]), constants.data)


def _starts(sizes: Sequence[int]) -> list[int]:
    """Where buffers of these sizes begin in one allocation, and where that ends."""
    rounded = (math.ceil(size / ALIGNMENT) * ALIGNMENT for size in sizes)
    return list(itertools.accumulate(rounded, initial=0))
