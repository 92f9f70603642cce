"""Writes the WGSL around a template: how it reads values, and its epilogue.

Every value is a vector of four neighbours along the last axis, in fp32. Each platform's `source.py`
binds the buffers, and defines `widen`, `narrow` and `swap_pairs`.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from stemsep.kernels.indices import EACH_LANE, Index, Position, Shape
from stemsep.kernels.values import Alias, Constant, Formula, Join, Value, View, pad

OPERATIONS_PER_BYTE = 10
LIBRARY = """
fn sigmoid(x: vec4f) -> vec4f { return 1.0 / (1.0 + exp(min(-x, vec4f(80.0)))); }

// With formula 7.1.26 of Abramowitz and Stegun for erfc, which is within 1.5e-7.
fn gelu(x: vec4f) -> vec4f {
  let t = 1.0 / (1.0 + 0.2316418883 * abs(x));
  let series = 0.127414796 + t * (-0.142248368 + t * (0.7107068705 + t * (-0.7265760135 + t * 0.5307027145)));
  return max(x, vec4f()) - abs(x) * t * series * exp2(-0.7213475204 * x * x);
}
"""  # noqa: E501


@dataclass(frozen=True)
class Limits:
    """What the adapter allows. The defaults are what WebGPU promises."""

    shared_bytes: int = 16_384
    buffer_bytes: int = 2**27
    # Windows resets a GPU that stays in one submission for two seconds. At 50 GFLOP/s, as on a
    # slow integrated GPU, this much `Kernel.work` takes a fifth of that.
    submission_work: float = 20e9


@dataclass(eq=False)
class Buffer:
    size: int  # elements
    half: bool = False
    contents: NDArray[Any] | None = None  # of a constant

    @property
    def bytes(self) -> int:
        return vectors(self.size) * (8 if self.half else 16)


@dataclass(frozen=True)
class Kernel:
    label: str
    bindings: tuple[tuple[str, str], ...]  # each buffer's name and element: the output's first
    shared: str  # declares the workgroup's memory
    functions: str  # up to `run(group, thread)`
    threads: int  # of a workgroup
    groups: range  # the workgroups that it runs
    inputs: tuple[Buffer, ...]
    output: Buffer
    operations: float
    moved: float  # bytes, counting each of its buffers once and whole

    @property
    def work(self) -> float:
        """Its operations, and those that a GPU could do while it moves the kernel's bytes."""
        return self.operations + OPERATIONS_PER_BYTE * self.moved

    def in_parts(self, most_work: float) -> list["Kernel"]:
        """Kernels that share out its workgroups, so that none has much more than this work."""
        size = math.ceil(len(self.groups) / math.ceil(self.work / most_work))
        parts = [self.groups[at : at + size] for at in range(0, len(self.groups), size)]
        operations, moved = self.operations / len(parts), self.moved / len(parts)
        return [replace(self, groups=each, operations=operations, moved=moved) for each in parts]


def vectors(count: int) -> int:
    return math.ceil(count / 4)


def lines(parts: Iterable[str]) -> str:
    return "\n".join(parts)


class Shader:
    """One kernel in the making, which stores `result`. `anchors` are what its template computes."""

    def __init__(
        self, result: Value, anchors: Sequence[Value], stored: Mapping[Value, Buffer]
    ) -> None:
        self.result, self.anchors, self.stored = result, anchors, stored
        self._output = Buffer(result.size)
        self._output_type = "f32"
        self._inputs: dict[Buffer, str] = {}
        self._functions: list[str] = []
        self._body: list[str] = []
        self._known: dict[tuple[Value, Position], str] = {}

    def is_stored(self, value: Value) -> bool:
        return value in self.stored or (isinstance(value, Alias) and self.is_stored(*value.sources))

    def bind(self, buffer: Buffer) -> str:
        """The name under which the kernel reads a buffer."""
        return self._inputs.setdefault(buffer, f"input{len(self._inputs)}")

    def define(self, signature: str, body: str) -> None:
        self._functions.append(f"fn {signature} {{\n{body}\n}}")

    def loader(self, name: str, value: Value) -> None:
        """Define `name(coordinates)`, whose last counts vectors. The last vector ends in zeros."""
        value = pad(value, len(value.shape) - 1, 0, -value.shape[-1] % 4)
        self._body, self._known = [], {}
        self._body.append(f"return {self._read(value, _position(value.shape))};")
        self.define(f"{name}({parameters_for(value.shape)}) -> vec4f", lines(self._body))

    def finisher(self, shape: Shape) -> None:
        """Define `finish(coordinates, a vector of each anchor)`: the epilogue and the store."""
        names = [f"anchor{index}" for index in range(len(self.anchors))]
        parameters = ", ".join([parameters_for(shape), *(f"{name}: vec4f" for name in names)])
        is_whole = shape[-1] % 4 == 0
        at = _position(shape, by_vector=is_whole)
        self._body = []
        self._known = {(anchor, at): name for anchor, name in zip(self.anchors, names, strict=True)}
        result = self._read(self.result, at)
        if is_whole:
            self._output.half = self.result.half
            self._output_type = "vec2u" if self.result.half else "vec4f"
            result = f"narrow({result})" if self.result.half else result
            self._body.append(f"output[{divmod(at.flat, 4)[0]}] = {result};")
        else:  # rows do not begin at a vector, so each element is stored alone
            self._body.append(f"output[{at.flat}] = {result}.x;")
            self.define(f"finish_one({parameters})", lines(self._body))
            *outer, last = (f"at{axis}" for axis in range(len(shape)))
            self._body = []
            for lane in range(4):
                column = f"{last} * 4 + {lane}"
                arguments = ", ".join([*outer, column, *(f"vec4f({x}[{lane}])" for x in names)])
                self._body.append(f"if ({column} < {shape[-1]}) {{ finish_one({arguments}); }}")
        self.define(f"finish({parameters})", lines(self._body))

    def kernel(
        self,
        label: str,
        body: str,
        *,
        threads: int,
        groups: int,
        shared: str = "",
        operations: int = 0,
    ) -> Kernel:
        """`body` runs for each `thread` of each `group`."""
        self.define("run(group: u32, thread: u32)", body)
        bindings = [(name, "vec2u" if x.half else "vec4f") for x, name in self._inputs.items()]
        return Kernel(
            label=label,
            bindings=(("output", self._output_type), *bindings),
            shared=shared,
            functions=lines(self._functions),
            threads=threads,
            groups=range(groups),
            inputs=tuple(self._inputs),
            output=self._output,
            operations=operations,
            moved=sum(buffer.bytes for buffer in (*self._inputs, self._output)),
        )

    def _name(self, text: str, kind: str = "let") -> str:
        name = f"v{len(self._body)}"
        self._body.append(f"{kind} {name} = {text};")
        return name

    def _read(self, value: Value, at: Position) -> str:
        if (value, at) not in self._known:
            self._known[value, at] = self._work_out(value, at)
        return self._known[value, at]

    def _work_out(self, value: Value, at: Position) -> str:
        if isinstance(value, Constant) and value.size == 1:
            return self._name(f"vec4f({float(value.array.item())!r})")
        if value in self.stored:
            return self._load(self.stored[value], at.flat) or self._by_lane(value, at)
        if isinstance(value, Alias):
            return self._read(value.sources[0], at)
        if isinstance(value, Formula):
            return self._name(value.text.format(*(self._read(x, at) for x in value.sources)))
        if isinstance(value, View):
            (source,), moved = value.sources, value.locate(at.within(value.shape))
            return self._read(source, Position(tuple(moved), source.shape))
        assert isinstance(value, Join)
        return self._join(value, at) or self._by_lane(value, at)

    def _by_lane(self, value: Value, at: Position) -> str:
        parts = [f"{self._read(value, at.in_lane(lane))}.x" for lane in range(4)]
        return self._name(f"vec4f({', '.join(parts)})")

    def _load(self, buffer: Buffer, flat: Index) -> str | None:
        """None if the lanes are neither one vector nor one element."""
        name = self.bind(buffer)
        vector, lane = divmod(flat, 4)
        if lane == EACH_LANE and not vector.varies_by_lane:
            return self._name(f"widen({name}[{vector}])" if buffer.half else f"{name}[{vector}]")
        if flat.varies_by_lane:
            return None
        if buffer.half:
            pair, part = divmod(lane, 2)
            return self._name(f"vec4f(unpack2x16float({name}[{vector}][{pair}])[{part}])")
        return self._name(f"vec4f({name}[{vector}][{lane}])")

    def _join(self, join: Join, at: Position) -> str | None:
        """None if the lanes may fall into different pieces."""
        coordinates, axis = at.within(join.shape), join.axis
        branches = []
        for piece, start in zip(join.sources, join.starts, strict=True):
            own, size = coordinates[axis] + -start, piece.shape[axis]
            if own.most < 0 or own.least >= size:
                continue
            margins = own.margins(size, 4)
            if any(each.varies_by_lane for each in margins):
                return None
            inside = Position((*coordinates[:axis], own, *coordinates[axis + 1 :]), piece.shape)
            branches.append((" & ".join(f"({each} >= 0)" for each in margins), piece, inside))
        name, known = self._name(f"vec4f({join.fill!r})", "var"), self._known
        for condition, piece, inside in branches:
            self._body.append(f"if ({condition or 'true'}) {{")
            self._known = dict(known)  # names made in the branch end with it
            self._body.append(f"{name} = {self._read(piece, inside)}; }}")
        self._known = known
        return name


def parameters_for(shape: Shape) -> str:
    return ", ".join(f"at{axis}: i32" for axis in range(len(shape)))


def _position(shape: Shape, by_vector: bool = True) -> Position:
    *outer, last = (Index.below(size, f"at{axis}") for axis, size in enumerate(shape))
    if by_vector:
        last = Index.below(shape[-1] // 4, f"at{len(outer)}") * 4 + EACH_LANE
    return Position((*outer, last), shape)
