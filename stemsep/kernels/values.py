"""The tensors of a graph, as the planner sees them.

An `Anchor` needs a kernel of its own. Views, joins and formulas do not: unless the planner stores
one, it is worked out inside each kernel that reads it.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stemsep.kernels.indices import Coordinates, Index, Shape

MOST_JOINED = 8  # pieces of one join, since each may be a buffer to bind


class Unsupported(Exception):
    """The kernels cannot run this graph, or not on this GPU."""


@dataclass(eq=False)
class Value:
    shape: Shape
    sources: tuple["Value", ...] = ()
    half: bool = field(default=False, kw_only=True)  # whether it may be stored in fp16
    serial: int = field(default_factory=itertools.count().__next__, init=False)

    def __post_init__(self) -> None:
        if self.sources and not isinstance(self, Alias | Moments):
            self.half = all(source.half for source in self.sources)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Input(Value):
    pass


@dataclass(eq=False, kw_only=True)
class Constant(Value):
    array: NDArray[Any]


class Alias(Value):
    """Its source's elements in their order, under another shape or type."""


@dataclass(eq=False, kw_only=True)
class View(Value):
    """Elements of its source, moved or repeated."""

    locate: Callable[[Coordinates], Sequence[Index]]  # from its coordinates to the source's
    order: Shape = ()  # of a transposition, the source's axes
    overlaps: bool = False  # as a convolution's windows do


@dataclass(eq=False, kw_only=True)
class Join(Value):
    """Its sources along an axis, each from its start, with `fill` wherever there is none."""

    axis: int
    starts: Shape
    fill: float = 0.0


@dataclass(eq=False, kw_only=True)
class Formula(Value):
    """WGSL on vectors of four elements, with {0}, {1} and so on for its sources."""

    text: str


class Anchor(Value):
    pass


class Product(Anchor):
    """[batch, row, depth] times [batch, depth, column]."""


@dataclass(eq=False, kw_only=True)
class Attention(Anchor):
    """Queries, keys and values, each [batch, step, head, channel]."""

    scale: float


@dataclass(eq=False, kw_only=True)
class Norm(Anchor):
    """Each row of [row, column] over its deviation, or if not `centred` its root mean square."""

    epsilon: float
    centred: bool


class Moments(Anchor):
    """[row, 4]: the mean and the variance of each row of [row, column], and two zeros.

    The mean of a second source is added to the variance, which merges the moments of equal parts.
    """


def constant(array: NDArray[Any]) -> Constant:
    return Constant(array.shape, array=array, half=array.dtype == np.float16)


def reshape(x: Value, *shape: int) -> Value:
    known = math.prod(size for size in shape if size != -1)
    shape = tuple(x.size // known if size == -1 else size for size in shape)
    return x if shape == x.shape else Alias(shape, (x,), half=x.half)


def unaliased(x: Value) -> Value:
    return unaliased(x.sources[0]) if isinstance(x, Alias) else x


def transpose(x: Value, *order: int) -> Value:
    if isinstance(x, View) and x.order:
        earlier, x = x.order, x.sources[0]
        order = tuple(earlier[axis] for axis in order)
    if list(order) == sorted(order):
        return x
    shape, back = tuple(x.shape[axis] for axis in order), np.argsort(order)
    return View(shape, (x,), locate=lambda at: [at[axis] for axis in back], order=order)


def broadcast(x: Value, shape: Shape) -> Value:
    if x.size == math.prod(shape):
        return reshape(x, *shape)

    def locate(at: Coordinates) -> list[Index]:
        own = at[len(shape) - len(x.shape) :]
        return [each if size > 1 else Index() for each, size in zip(own, x.shape, strict=True)]

    return View(shape, (x,), locate=locate)


def take(x: Value, axis: int, start: int, count: int, step: int = 1) -> Value:
    if count == x.shape[axis] and step == 1:
        return x
    return View(
        _resized(x, axis, count),
        (x,),
        locate=lambda at: [*at[:axis], at[axis] * step + start, *at[axis + 1 :]],
    )


def pad(x: Value, axis: int, before: int, after: int, fill: float = 0.0) -> Value:
    if not before and not after:
        return x
    shape = _resized(x, axis, before + x.shape[axis] + after)
    return Join(shape, (x,), axis=axis, starts=(before,), fill=fill)


def concatenate(pieces: Sequence[Value], axis: int) -> Value:
    if len(pieces) == 1:
        return pieces[0]
    if len(pieces) > MOST_JOINED:
        groups = (pieces[at : at + MOST_JOINED] for at in range(0, len(pieces), MOST_JOINED))
        return concatenate([concatenate(group, axis) for group in groups], axis)
    *starts, size = itertools.accumulate((piece.shape[axis] for piece in pieces), initial=0)
    return Join(_resized(pieces[0], axis, size), tuple(pieces), axis=axis, starts=tuple(starts))


def formula(text: str, *sources: Value) -> Value:
    shape = np.broadcast_shapes(*(source.shape for source in sources))
    sources = tuple(broadcast(source, shape) for source in sources)
    return Formula(shape, sources, text=text)


def _resized(x: Value, axis: int, size: int) -> Shape:
    return (*x.shape[:axis], size, *x.shape[axis + 1 :])
