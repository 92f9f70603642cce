"""Writes ONNX nodes, and picks the form of each product for the graph's variant."""

from collections.abc import Sequence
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
    """Values are names. Arrays that are passed in their place become float32 initializers."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self._model = onnx.ModelProto(ir_version=IR_VERSION, producer_name="stemsep")
        self._model.opset_import.append(helper.make_opsetid("", OPSET))
        if variant.target != "portable":
            self._model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
        self._graph = self._model.graph
        self._graph.name = "stemsep"
        self._integers: dict[tuple[int, ...], str] = {}

    def finish(self, inputs: Shapes, outputs: Shapes, values: Sequence[str]) -> onnx.ModelProto:
        for name, value in zip(outputs, values, strict=True):
            self._graph.node.append(helper.make_node("Identity", [value], [name], name))
        for ports, shapes in ((self._graph.input, inputs), (self._graph.output, outputs)):
            for name, shape in shapes.items():
                ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return self._model

    def op(self, kind: str, *inputs: str | Tensor | float, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{kind}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def constant(self, value: ArrayLike, dtype: type[np.generic] = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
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

    def mean(self, x: str, *axes: int) -> str:
        # One axis at a time: a single sum over a million values loses accuracy.
        for axis in axes:
            x = self.op("ReduceMean", x, self.integers(axis))
        return x

    def inverse_deviation(self, variance: str) -> str:
        return self.op("Reciprocal", self.op("Sqrt", self.op("Add", variance, EPSILON)))

    def standardize(self, x: str, *axes: int) -> str:
        centred = self.op("Sub", x, self.mean(x, *axes))
        variance = self.mean(self.op("Mul", centred, centred), *axes)
        return self.op("Mul", centred, self.inverse_deviation(variance))

    def conv(self, x: str, weight: Tensor, bias: Tensor, **shape: Any) -> str:
        operands = self.to_product(x), self._product_constant(weight), self._product_constant(bias)
        return self.from_product(self.op("Conv", *operands, kernel_shape=weight.shape[2:], **shape))

    def linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        """`x` is [1, token, in] and `weight` is [out, in]."""
        if self.variant.precision == "int8":
            return self._int8_linear(x, weight, bias)
        return self.float_linear(x, weight, bias)

    def float_linear(self, x: str, weight: Tensor, bias: Tensor | None = None) -> str:
        """For the layers that eight bits would spoil."""
        product = self.op("MatMul", self.to_product(x), self._product_constant(weight.T))
        product = self.from_product(product)
        return product if bias is None else self.op("Add", product, bias)

    def to_product(self, x: str) -> str:
        """In mixed precision only products are fp16: the squares in a norm would overflow it."""
        return self.op("Cast", x, to=TensorProto.FLOAT16) if self._is_mixed else x

    def from_product(self, x: str) -> str:
        return self.op("Cast", x, to=TensorProto.FLOAT) if self._is_mixed else x

    @property
    def _is_mixed(self) -> bool:
        return self.variant.precision == "mixed"

    def _product_constant(self, value: Tensor) -> str:
        return self.constant(value, np.float16 if self._is_mixed else np.float32)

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
