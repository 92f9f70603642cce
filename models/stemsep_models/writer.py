"""Writes ONNX nodes, and picks the form of each product for the graph's variant."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from stemsep_models.model import Shapes, Variant
from stemsep_models.weights import Tensor

OPSET = 20  # the first with Gelu
IR_VERSION = 9  # ONNX Runtime 1.21, in ROCm 6.4, reads nothing newer than 10
MICROSOFT = "com.microsoft"
EPSILON = 1e-5


class GraphWriter:
    """Values are names. Arrays that are passed in their place become initializers.

    In mixed precision the products are fp16, and with `half_activations` their results stay so,
    until they meet an fp32 value. Statistics are always fp32, since squares would overflow.
    """

    def __init__(self, variant: Variant, half_activations: bool = False) -> None:
        self.variant = variant
        self._keeps_half = half_activations and self._is_mixed
        self._half: set[str] = set()
        self._casts: dict[str, str] = {}
        self._model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="stemsep")
        self._model.opset_import.append(helper.make_opsetid("", OPSET))
        if variant.target != "portable":
            self._model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        self._graph = self._model.graph
        self._graph.name = "stemsep"
        self._integers: dict[tuple[int, ...], str] = {}
        self._count = 0  # of the nodes, with those inside a Scan

    def finish(self, inputs: Shapes, outputs: Shapes, values: Sequence[str]) -> onnx.ModelProto:
        for name, value in zip(outputs, values, strict=True):
            self._graph.node.append(helper.make_node("Identity", [value], [name], name))
        for ports, shapes in ((self._graph.input, inputs), (self._graph.output, outputs)):
            for name, shape in shapes.items():
                ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self._model

    def op(self, kind: str, *inputs: str | Tensor | float, **attributes: Any) -> str:
        values = [each for each in inputs if isinstance(each, str)]
        if kind in ("Add", "Mul") and not self._half.issuperset(values):
            inputs = tuple(
                self.to_float(each) if isinstance(each, str) else each for each in inputs
            )
            values = []
        is_half = not self._half.isdisjoint(values)
        dtype = np.float16 if is_half else np.float32
        names = [each if isinstance(each, str) else self.constant(each, dtype) for each in inputs]
        name = f"{kind}_{self._count}"
        self._count += 1
        self._graph.node.append(helper.make_node(kind, names, [name], name, **attributes))
        if attributes["to"] == TensorProto.FLOAT16 if kind == "Cast" else is_half:
            self._half.add(name)
        return name

    def scan(self, body: Callable[[str], str], x: str) -> str:
        """`body` of each item along the first axis, stacked. Its nodes are written only once."""
        first, item = len(self._graph.node), f"item_{self._count}"
        result = body(item)
        inputs, outputs = ([onnx.ValueInfoProto(name=name)] for name in (item, result))
        graph = helper.make_graph(self._graph.node[first:], result, inputs, outputs)
        del self._graph.node[first:]
        return self.op("Scan", x, body=graph, num_scan_inputs=1)

    def constant(self, value: ArrayLike, dtype: type[np.generic] = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        if dtype is np.float16:
            self._half.add(name)
        return name

    def integers(self, *values: int) -> str:
        if values not in self._integers:
            self._integers[values] = self.constant(values, np.int64)
        return self._integers[values]

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.integers(*shape))

    def transpose(self, x: str, *order: int) -> str:
        return self.op("Transpose", x, perm=order)

    def slice(self, x: str, axis: int, start: int, stop: int) -> str:
        return self.op("Slice", x, self.integers(start), self.integers(stop), self.integers(axis))

    def pad(self, x: str, pads: Sequence[int], value: float = 0.0) -> str:
        return self.op("Pad", x, self.integers(*pads), value)

    def reflect(self, wave: str, length: int, before: int, after: int) -> str:
        """[1, 2, length], with its ends mirrored outwards."""
        if self.variant.target != "portable":
            return self.op("Pad", wave, self.integers(0, 0, before, 0, 0, after), mode="reflect")

        # MIGraphX reads that Pad as a slice for each sample, and a Concat of thousands.
        def mirrored(start: int, count: int) -> str:
            rows, columns = factors(count)
            x = self.reshape(self.slice(wave, 2, start, start + count), 2, rows, columns)
            x = self.op("MatMul", self.op("MatMul", np.eye(rows)[::-1], x), np.eye(columns)[::-1])
            return self.reshape(x, 1, 2, count)

        ends = mirrored(1, before), mirrored(length - 1 - after, after)
        return self.op("Concat", ends[0], wave, ends[1], axis=2)

    def mean(self, x: str, *axes: int) -> str:
        # One axis at a time: a single sum over a million values loses accuracy.
        for axis in axes:
            x = self.op("ReduceMean", x, self.integers(axis))
        return x

    def moments(self, x: str, *axes: int) -> tuple[str, str]:
        """The mean, and one over the deviation."""
        x = self.to_float(x)
        if self.variant.target == "kernels":
            return self._moments_of(self._norm_from(x, min(axes)))
        mean = self.mean(x, *axes)
        return mean, self._inverse_deviation(self.op("Sub", x, mean), axes)

    def standardize(self, x: str, *axes: int) -> str:
        x = self.to_float(x)
        if self.variant.target == "kernels":
            return self._norm_from(x, min(axes))
        centred = self.op("Sub", x, self.mean(x, *axes))
        return self.op("Mul", centred, self._inverse_deviation(centred, axes))

    def _inverse_deviation(self, centred: str, axes: Sequence[int]) -> str:
        variance = self.mean(self.op("Mul", centred, centred), *axes)
        return self.op("Reciprocal", self.op("Sqrt", self.op("Add", variance, EPSILON)))

    def _norm_from(self, x: str, axis: int) -> str:
        """Over this axis and all after it. Our own kernels sum a long row in parts."""
        return self.op("LayerNormalization", x, 1.0, axis=axis, epsilon=EPSILON)

    def layer_norm(self, x: str, *scale_and_bias: Tensor) -> str:
        """Over the last axes, as many as the scale has."""
        x, axis = self.to_float(x), -scale_and_bias[0].ndim
        return self.op("LayerNormalization", x, *scale_and_bias, axis=axis, epsilon=EPSILON)

    def layer_moments(self, x: str, shape: tuple[int, ...]) -> tuple[str, str]:
        """`moments` over the last axes, which have this shape, from one node."""
        return self._moments_of(self.layer_norm(x, np.ones(shape)))

    def _moments_of(self, norm: str) -> tuple[str, str]:
        """Further outputs of the node that was written last."""
        self._graph.node[-1].output.extend([f"{norm}_mean", f"{norm}_inverse"])
        return f"{norm}_mean", f"{norm}_inverse"

    def gelu(self, x: str) -> str:
        if self.variant.precision == "int8":  # a third quicker, and right to 74 dB
            return self.op("Gelu", x, approximate="tanh")
        return self.op("Gelu", x)

    def conv(self, x: str, weight: Tensor, bias: Tensor | None, **shape: Any) -> str:
        constants = [weight] if bias is None else [weight, bias]
        x = self.op("Conv", self.to_product(x), *constants, kernel_shape=weight.shape[2:], **shape)
        return self.from_product(x)

    def linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        """`x` is [1, token, in] and `weight` is [out, in]."""
        if self.variant.precision == "int8":
            return self._int8_linear(x, weight, bias)
        return self.float_linear(x, weight, bias)

    def linears(self, x: str, *layers: tuple[Tensor, Tensor | None]) -> list[str]:
        """Layers of one size on one input. For our own kernels, one product fills a GPU better."""
        if self.variant.target != "kernels":
            return [self.linear(x, *layer) for layer in layers]
        size = len(layers[0][0])
        biases = [np.zeros(size) if bias is None else bias for _, bias in layers]
        joined = self.linear(x, np.vstack([weight for weight, _ in layers]), np.hstack(biases))
        return [self.slice(joined, 2, at, at + size) for at in range(0, size * len(layers), size)]

    def float_linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        """For the layers that eight bits would spoil."""
        product = self.from_product(self.op("MatMul", self.to_product(x), weight.T))
        return product if bias is None else self.op("Add", product, bias)

    def to_product(self, x: str) -> str:
        return self._cast(x, TensorProto.FLOAT16) if self._is_mixed and x not in self._half else x

    def from_product(self, x: str) -> str:
        return x if self._keeps_half else self.to_float(x)

    def to_activation(self, x: str) -> str:
        return self.to_product(x) if self._keeps_half else x

    def to_float(self, x: str) -> str:
        return self._cast(x, TensorProto.FLOAT) if x in self._half else x

    def _cast(self, x: str, to: int) -> str:
        if x not in self._casts:
            self._casts[x] = self.op("Cast", x, to=to)
        return self._casts[x]

    @property
    def _is_mixed(self) -> bool:
        return self.variant.precision == "mixed"

    def _int8_linear(self, x: str, weight: Tensor, bias: Tensor | None) -> str:
        if weight.shape[1] <= weight.shape[0]:
            # After a norm, a few huge channels that the layer all but ignores would use up the
            # range. Scaling each channel by how much it counts gains about 12 dB.
            importance = np.sqrt(np.square(weight).mean(axis=0)) + 1e-9
            x, weight = self.op("Mul", x, importance), weight / importance
        # Seven bits, because AVX2 adds two byte products in a 16-bit register that saturates.
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 63
        quantized = self.constant(np.round(weight.T / scale), np.int8)
        tail = () if bias is None else ("", bias)
        return self.op("DynamicQuantizeMatMul", x, quantized, scale, *tail, domain=MICROSOFT)


def factors(count: int) -> tuple[int, int]:
    """The most even way to write `count` as a product, with the smaller factor first."""
    low = next(each for each in range(math.isqrt(count), 0, -1) if count % each == 0)
    return low, count // low
