"""Reads an ONNX graph into `Value`s. It knows the operators that the models' graphs use."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from stemsep.kernels.indices import Coordinates, Index, Shape
from stemsep.kernels.values import (
    Alias,
    Attention,
    Constant,
    Input,
    Moments,
    Norm,
    Product,
    Unsupported,
    Value,
    View,
    broadcast,
    concatenate,
    constant,
    formula,
    pad,
    reshape,
    take,
    transpose,
)

LONGEST_ROW = 32_768  # that one workgroup sums; a longer one is summed in parts
PART = 4096
Ports = dict[str, Value]


def read_graph(path: Path) -> tuple[Ports, Ports]:
    """The inputs and the outputs, by name."""
    graph = onnx.load(path, load_external_data=False).graph
    inputs: Ports = {
        port.name: Input(tuple(axis.dim_value for axis in port.type.tensor_type.shape.dim))
        for port in graph.input
    }
    mapped = cache(lambda name: np.memmap(path.parent / name, mode="r"))  # each map is an open file
    values = inputs | {each.name: constant(_array(each, mapped)) for each in graph.initializer}
    made: dict[object, Sequence[Value]] = {}  # so that equal nodes are one value

    def once(operator: Callable[..., Any], *sources: Value, **attributes: Any) -> Any:
        key = operator, sources, repr(attributes)
        if key not in made:
            made[key] = operator(*sources, **attributes)
        return made[key]

    operators = OPERATORS | {"Conv": partial(_conv, partial(once, _windows))}
    for node in graph.node:
        if node.op_type not in operators:
            raise Unsupported(f"no kernel implements {node.op_type}")
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        results = once(operators[node.op_type], *map(values.__getitem__, node.input), **attributes)
        results = results if isinstance(results, tuple) else [results]
        values.update(zip(node.output, results, strict=False))
    results = {port.name: values[port.name] for port in graph.output}
    return inputs, {name: Alias(value.shape, (value,)) for name, value in results.items()}


def _array(tensor: onnx.TensorProto, mapped: Callable[[str], Any]) -> NDArray[Any]:
    if not tensor.external_data:
        return numpy_helper.to_array(tensor)
    where = {entry.key: entry.value for entry in tensor.external_data}
    dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return np.ndarray(tensor.dims, dtype, mapped(where["location"]), int(where.get("offset", 0)))


def _known(value: Value) -> NDArray[Any]:
    if not isinstance(value, Constant):
        raise Unsupported("no kernel takes a computed parameter")
    return value.array


def _slice(x: Value, *parameters: Value) -> Value:
    start, stop, axis = (_known(each).item() for each in parameters)
    return take(x, axis, start, min(stop, x.shape[axis]) - start)


def _pad(x: Value, pads: Value, fill: Value | None = None, mode: bytes = b"constant") -> Value:
    for axis, (before, after) in enumerate(_known(pads).reshape(2, -1).T.tolist()):
        if mode == b"constant":
            x = pad(x, axis, before, after, _known(fill).item() if fill else 0.0)
        else:
            ends = take(x, axis, before, before, -1), take(x, axis, x.shape[axis] - 2, after, -1)
            x = concatenate([piece for piece in (ends[0], x, ends[1]) if piece.size], axis)
    return x


def _product(left: Value, right: Value) -> Value:
    return Product((*left.shape[:2], right.shape[2]), (left, right))


def _matmul(left: Value, right: Value) -> Value:
    (rows, depth), columns = left.shape[-2:], right.shape[-1]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    if len(right.shape) == 2:
        left, right = reshape(left, 1, -1, depth), reshape(right, 1, depth, columns)
    else:
        left = reshape(broadcast(left, (*batch, rows, depth)), -1, rows, depth)
        right = reshape(broadcast(right, (*batch, depth, columns)), -1, depth, columns)
    return reshape(_product(left, right), *batch, rows, columns)


def _windows(x: Value, kernel_shape: Shape, pads: Shape, strides: Shape, dilations: Shape) -> Value:
    """What a convolution reads of [1, channel, row, time], as [row, time, tap, tap, channel]."""
    x, counts = transpose(x, 0, 2, 3, 1), []
    for axis in range(2):
        x = pad(x, 1 + axis, pads[axis], pads[2 + axis])
        reach = (kernel_shape[axis] - 1) * dilations[axis] + 1
        counts.append((x.shape[1 + axis] - reach) // strides[axis] + 1)

    def locate(at: Coordinates) -> list[Index]:
        row, time = (at[axis] * strides[axis] + at[2 + axis] * dilations[axis] for axis in (0, 1))
        return [Index(), row, time, at[4]]

    return View((*counts, *kernel_shape, x.shape[3]), (x,), locate=locate, overlaps=True)


def _conv(
    windows_of: Callable[..., Value], x: Value, weight: Value, *bias: Value, **window: Shape
) -> Value:
    windows, outputs = windows_of(x, **window), weight.shape[0]
    matrix = constant(_known(weight).transpose(2, 3, 1, 0).reshape(1, -1, outputs))
    y = _product(reshape(windows, 1, -1, matrix.shape[1]), matrix)
    y = formula("{0} + {1}", y, *bias) if bias else y
    return transpose(reshape(y, 1, *windows.shape[:2], outputs), 0, 3, 1, 2)


def _moments(rows: Value, *variances: Value) -> tuple[Value, Value]:
    """The mean and the variance of each row, as [row, 1]."""
    count, length = rows.shape
    if length > LONGEST_ROW:
        parts = [size for size in range(PART // 16, LONGEST_ROW) if length % size == 0]
        if parts and not variances:
            part = min(parts, key=lambda size: (size % 4 > 0) + abs(math.log2(size / PART)))
            return _moments(*(reshape(x, count, -1) for x in _moments(reshape(rows, -1, part))))
    both = Moments((count, 4), (rows, *variances))
    return take(both, 1, 0, 1), take(both, 1, 1, 1)


def _mean(x: Value, axes: Value) -> Value:
    axis = _known(axes).item()
    if math.prod(x.shape[axis + 1 :]) > 1:
        raise Unsupported("no kernel takes the mean over an outer axis")
    mean, _ = _moments(reshape(x, -1, x.shape[axis]))
    return reshape(mean, *x.shape[:axis], 1, *x.shape[axis + 1 :])


def _layer_norm(
    x: Value, scale: Value, *bias: Value, epsilon: float, axis: int = -1, centred: bool = True
) -> tuple[Value, ...]:
    """The result, the mean, and one over the deviation. Those that nothing reads cost nothing."""
    rows = reshape(x, -1, math.prod(x.shape[axis:]))
    mean, variance = _moments(rows)
    inverse = formula(f"inverseSqrt({{0}} + {epsilon!r})", variance)
    if centred and rows.shape[1] > LONGEST_ROW:
        y = formula("({0} - {1}) * {2}", rows, mean, inverse)
    else:
        y = Norm(rows.shape, (rows,), epsilon=epsilon, centred=centred)
    y = reshape(y, *x.shape)
    y = y if (_known(scale) == 1).all() else formula("{0} * {1}", y, scale)
    y = formula("{0} + {1}", y, *bias) if bias else y
    kept = *x.shape[:axis], *[1] * len(x.shape[axis:])
    return y, reshape(mean, *kept), reshape(inverse, *kept)


def _by_head(x: Value, size: int) -> Value:
    if size % 4:
        raise Unsupported(f"no kernel takes attention heads of {size} channels")
    return reshape(x, *x.shape[:2], -1, size)


def _rotary(x: Value, start: Value, cos: Value, sin: Value, interleaved: int = 0) -> Value:
    if not interleaved or _known(start).any():
        raise Unsupported("no kernel turns other pairs than neighbours, from the first step")
    straight = constant(np.repeat(_known(cos), 2, axis=1)[:, None])
    across = constant(np.stack([-_known(sin), _known(sin)], axis=2).reshape(straight.shape))
    heads = _by_head(x, straight.shape[2])
    # This needs whole vectors, which it gets because attention's operands are stored.
    turned = formula("{0} * {1} + swap_pairs({0}) * {2}", heads, straight, across)
    return reshape(turned, *x.shape)


def _attention(query: Value, key: Value, value: Value, num_heads: int, scale: float) -> Value:
    sources = tuple(_by_head(x, query.shape[2] // num_heads) for x in (query, key, value))
    return reshape(Attention(sources[0].shape, sources, scale=scale), *query.shape)


FORMULAS = {
    "Add": "{0} + {1}",
    "Sub": "{0} - {1}",
    "Mul": "{0} * {1}",
    "Div": "{0} / {1}",
    "Reciprocal": "1.0 / {0}",
    "Sqrt": "sqrt({0})",
    "Sigmoid": "sigmoid({0})",
    "Tanh": "2.0 * sigmoid(2.0 * {0}) - 1.0",  # some drivers' own is coarse, or overflows
    "Gelu": "gelu({0})",
}
OPERATORS: dict[str, Callable[..., Value | tuple[Value, ...]]] = {
    **{name: partial(formula, text) for name, text in FORMULAS.items()},
    "Identity": lambda x: x,
    "Cast": lambda x, to: Alias(x.shape, (x,), half=to == onnx.TensorProto.FLOAT16),
    "Reshape": lambda x, shape: reshape(x, *_known(shape).tolist()),
    "Transpose": lambda x, perm: transpose(x, *perm),
    "Concat": lambda *pieces, axis: concatenate(pieces, axis),
    "Slice": _slice,
    "Pad": _pad,
    "MatMul": _matmul,
    "ReduceMean": _mean,
    "LayerNormalization": _layer_norm,
    "SimplifiedLayerNormalization": partial(_layer_norm, centred=False),
    "RotaryEmbedding": _rotary,
    "MultiHeadAttention": _attention,
}
