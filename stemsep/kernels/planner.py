"""Decides which values of a graph are stored, writes a kernel for each, and shares out memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stemsep.kernels.operators import read_graph
from stemsep.kernels.shader import Buffer, Kernel, Limits, Shader
from stemsep.kernels.templates.attention import attention
from stemsep.kernels.templates.pointwise import pointwise, turned_axis
from stemsep.kernels.templates.product import product
from stemsep.kernels.templates.rows import rows
from stemsep.kernels.values import (
    MOST_JOINED,
    Alias,
    Anchor,
    Attention,
    Constant,
    Formula,
    Input,
    Join,
    Moments,
    Norm,
    Product,
    Unsupported,
    Value,
    View,
    unaliased,
)

Templates = dict[type[Value], Callable[[Shader, Limits], Kernel]]
TEMPLATES: Templates = {
    Product: product,
    Attention: attention,
    Norm: rows,
    Moments: rows,
}
SHALLOW = 64  # a product of at most this depth may work out its operands as it reads them
Fusions = dict[Value, list[Value]]  # for each stored value, the anchors that its kernel computes


@dataclass(frozen=True)
class Plan:
    submissions: Sequence[Sequence[Kernel]]
    inputs: dict[str, Buffer]
    outputs: dict[str, Buffer]
    slots: dict[Buffer, int]  # for all but constants; buffers of one slot are never alive together
    slot_bytes: Sequence[int]

    @property
    def kernels(self) -> list[Kernel]:
        return [kernel for submission in self.submissions for kernel in submission]

    @property
    def constants(self) -> list[Buffer]:
        read = (buffer for kernel in self.kernels for buffer in kernel.inputs)
        return list(dict.fromkeys(buffer for buffer in read if buffer not in self.slots))


def plan_graph(path: Path, limits: Limits, templates: Templates = TEMPLATES) -> Plan:
    inputs, outputs = read_graph(path)
    values = _in_order(outputs.values())
    fusions = _epilogues(values)
    fusions |= {value: [] for value in outputs.values() if value not in fusions}
    _store_what_is_read_often(values, fusions)
    _store_what_binds_too_much(values, fusions)

    stored = {value: Buffer(value.size) for value in inputs.values()}
    kernels = []
    for value in values:
        if isinstance(value, Constant):
            stored[value] = Buffer(value.size, value.half, value.array)
        elif value in fusions:
            anchors = fusions[value]
            template = templates[type(anchors[0])] if anchors else pointwise
            kernels.append(template(Shader(value, anchors, stored), limits))
            stored[value] = kernels[-1].output
    if (largest := max(buffer.bytes for buffer in stored.values())) > limits.buffer_bytes:
        raise Unsupported(
            f"the model needs a buffer of {largest / 2**20:.0f} MiB, "
            f"and the GPU allows {limits.buffer_bytes / 2**20:.0f} MiB"
        )
    first, last = ({name: stored[x] for name, x in ports.items()} for ports in (inputs, outputs))
    slots, sizes = _share_memory(kernels, first.values(), last.values())
    return Plan(_submissions(kernels, limits.submission_work), first, last, slots, sizes)


def _in_order(outputs: Iterable[Value]) -> list[Value]:
    """All that the outputs need, each after its sources."""
    found, waiting = set[Value](), list(outputs)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.sources
    return sorted(found, key=lambda value: value.serial)


def _epilogues(values: Sequence[Value]) -> Fusions:
    """Each anchor's kernel goes on through formulas, for as long as nothing else reads them."""
    readers = defaultdict[Value, set[Value]](set)
    for value in values:
        for source in value.sources:
            readers[source].add(value)
    fusions: Fusions = {}
    claimed: dict[Value, list[Value]] = {}
    for anchor in (value for value in values if isinstance(value, Anchor)):
        anchors: list[Value] = [anchor]
        end: Value = anchor
        while len(readers[end]) == 1:
            (reader,) = readers[end]
            if not isinstance(reader, Alias | Formula):
                break
            if reader in claimed:
                if _are_twins(claimed[reader], anchor):
                    claimed[reader].append(anchor)
                    anchors = []
                break
            claimed[reader], end = anchors, reader
        if anchors:
            fusions[end] = anchors
    return fusions


def _are_twins(anchors: list[Value], other: Value) -> bool:
    """Whether two products have one left operand, as the value and the gate of a GLU do."""
    first, *more = anchors
    if more or not isinstance(first, Product) or not isinstance(other, Product):
        return False
    left, other_left = unaliased(first.sources[0]), unaliased(other.sources[0])
    return left is other_left and first.shape == other.shape


def _store_what_is_read_often(values: Sequence[Value], fusions: Fusions) -> None:
    """Working a value out again is dearer than storing it, and dearest in a kernel's inner loop."""
    reads, in_loop = Counter[Value](), set[Value]()
    twins = {anchors[1] for anchors in fusions.values() if len(anchors) > 1}
    for value in reversed(values):
        if isinstance(value, Formula):
            is_stored = value in in_loop or reads[value] > 1
        elif isinstance(value, Join):
            is_stored = value in in_loop and len(value.sources) > 1
        else:
            is_stored = turned_axis(value) is not None
        if is_stored:
            fusions.setdefault(value, [])
        for source in set(value.sources[1:] if value in twins else value.sources):
            reads[source] += 1 if value in fusions else reads[value]
            if _rereads(value) or (value in in_loop and value not in fusions):
                in_loop.add(source)


def _rereads(value: Value) -> bool:
    if isinstance(value, Product):
        return value.sources[0].shape[2] > SHALLOW
    return isinstance(value, Attention) or (isinstance(value, View) and value.overlaps)


def _store_what_binds_too_much(values: Sequence[Value], fusions: Fusions) -> None:
    """A kernel can bind only so many buffers."""
    bound: dict[Value, set[Value]] = {}
    for value in values:
        bound[value] = set[Value]().union(*(bound[source] for source in value.sources))
        if isinstance(value, Join) and len(bound[value]) > MOST_JOINED:
            fusions |= {x: [] for x in value.sources if len(bound[x]) > 1}
            bound[value] = set(value.sources)
        if value in fusions or isinstance(value, Input | Constant):
            bound[value] = {value}


def _submissions(kernels: Sequence[Kernel], most_work: float) -> list[list[Kernel]]:
    submissions, work = [list[Kernel]()], 0.0
    for part in (part for kernel in kernels for part in kernel.in_parts(most_work)):
        if work and work + part.work > most_work:
            submissions.append([])
            work = 0.0
        submissions[-1].append(part)
        work += part.work
    return submissions


def _share_memory(
    kernels: Sequence[Kernel], inputs: Iterable[Buffer], outputs: Iterable[Buffer]
) -> tuple[dict[Buffer, int], list[int]]:
    """Each buffer's slot, and the slots' sizes. The largest choose first."""
    born = dict.fromkeys(inputs, -1) | {kernel.output: at for at, kernel in enumerate(kernels)}
    last_read = {buffer: at for at, kernel in enumerate(kernels) for buffer in kernel.inputs}
    last_read |= dict.fromkeys(outputs, len(kernels))
    slots, sizes, busy = dict[Buffer, int](), list[int](), list[set[int]]()
    for buffer in sorted(born, key=lambda buffer: -buffer.bytes):
        life = range(born[buffer], last_read.get(buffer, born[buffer]) + 1)
        slot = next((at for at, times in enumerate(busy) if times.isdisjoint(life)), len(busy))
        if slot == len(busy):
            sizes.append(buffer.bytes)
            busy.append(set())
        slots[buffer] = slot
        busy[slot].update(life)
    return slots, sizes
