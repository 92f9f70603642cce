"""A RoFormer's layers in the form that suits each variant."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from onnx import compose

from stemsep_models.weights import Tensor
from stemsep_models.writer import MICROSOFT, GraphWriter

Step = Callable[[str], str]  # writes nodes; its constants are written once, however often it runs

# Tokens that go through a layer together. Few stay in a CPU's cache. A GPU wants many, but
# without fused attention the scores of all of a segment's 48,000 would take 1.2 GB.
TOKENS_AT_ONCE = {"cpu": 3400, "kernels": 49_152, "portable": 16_384}
KERNEL_BANDS = 10  # that share a product in our own kernels, where more would only add padding
LEAST_NORM = 1e-12


@dataclass(frozen=True)
class Operators:
    """In mixed precision the layers' values are fp16, as in training, and statistics are fp32."""

    g: GraphWriter

    @cached_property
    def _is_portable(self) -> bool:
        return self.g.variant.target == "portable"

    @cached_property
    def _is_for_kernels(self) -> bool:
        return self.g.variant.target == "kernels"

    def constant(self, value: Tensor) -> str:
        return self.g.constant(
            value, np.float16 if self.g.variant.precision == "mixed" else np.float32
        )

    def product(self, weight: Tensor, bias: Tensor | None = None) -> Step:
        """`weight` is [out, in], or [band, out, in] for one product in each band."""
        g = self.g
        if g.variant.precision == "int8" and weight.ndim == 2:
            return lambda x: g.linear(x, weight, bias)
        matrix = self.constant(weight.swapaxes(-1, -2))
        if bias is None:
            return lambda x: g.op("MatMul", x, matrix)
        offset = self.constant(bias if bias.ndim == 1 else bias[:, None])
        return lambda x: g.op("Add", g.op("MatMul", x, matrix), offset)

    def unit_rms(self, x: str, width: int) -> str:
        """For float32 values only."""
        g = self.g
        power = g.op("Add", g.mean(g.op("Mul", x, x), 2), LEAST_NORM**2 / width)
        return g.op("Mul", x, g.op("Reciprocal", g.op("Sqrt", power)))

    def norm(self, scale: Tensor) -> Step:
        g, factors = self.g, self.constant(scale)
        if not self._is_portable:
            epsilon = LEAST_NORM**2 / len(scale)
            return lambda x: g.op("SimplifiedLayerNormalization", x, factors, epsilon=epsilon)

        def portable(x: str) -> str:
            x = g.to_product(self.unit_rms(g.from_product(x), len(scale)))
            return x if (scale == 1).all() else g.op("Mul", x, factors)

        return portable

    def rotary_order(self, heads: int, size: int) -> NDArray[np.intp]:
        """The order in which `attention` wants the channels of queries and keys.

        Rotary pairs are neighbours, which suits our own kernels. Moved half a head apart, they
        turn with plain slices.
        """
        pairs = np.arange(heads * size).reshape(heads, -1, 2)
        return (pairs if self._is_for_kernels else pairs.swapaxes(1, 2)).ravel()

    def attention(self, angles: Tensor, heads: int) -> Callable[[str, str, str], str]:
        """Of [sequence, step, head and channel]. Each rotary pair turns by its angle."""
        g, (steps, half) = self.g, angles.shape
        cos, sin = np.cos(angles), np.sin(angles)
        if not self._is_portable:
            tables = g.integers(0), self.constant(cos), self.constant(sin)
            pairing = {"interleaved": 1} if self._is_for_kernels else {}

            def fused(query: str, key: str, value: str) -> str:
                turned = [
                    g.op("RotaryEmbedding", x, *tables, domain=MICROSOFT, **pairing)
                    for x in (query, key)
                ]
                return g.op(
                    "MultiHeadAttention",
                    *turned,
                    value,
                    num_heads=heads,
                    scale=1.0,
                    domain=MICROSOFT,
                )

            return fused
        straight, across = (self.constant(np.hstack(x)[:, None]) for x in ([cos, cos], [-sin, sin]))

        def by_head(x: str) -> str:
            return g.reshape(x, -1, steps, heads, 2 * half)

        def turn(x: str) -> str:
            swapped = g.op("Concat", g.slice(x, 3, half, 2 * half), g.slice(x, 3, 0, half), axis=3)
            return g.op("Add", g.op("Mul", x, straight), g.op("Mul", swapped, across))

        def portable(query: str, key: str, value: str) -> str:
            query, key = turn(by_head(query)), turn(by_head(key))
            scores = g.op("MatMul", g.transpose(query, 0, 2, 1, 3), g.transpose(key, 0, 2, 3, 1))
            shares = g.to_product(g.op("Softmax", g.from_product(scores), axis=-1))
            heard = g.op("MatMul", shares, g.transpose(by_head(value), 0, 2, 1, 3))
            return g.transpose(heard, 0, 2, 1, 3)

        return portable

    def at_once(self, sequences: int, steps: int) -> int:
        """How many sequences make a slice: enough to be quick, and with little left over."""
        most = min(max(TOKENS_AT_ONCE[self.g.variant.target] // steps, 1), sequences)
        return min(range(most, most // 2, -1), key=lambda size: -sequences % size)

    def bands_at_once(self, bands: int, frames: int) -> int:
        size = self.at_once(bands, frames)
        return min(size, KERNEL_BANDS) if self._is_for_kernels else size

    def in_slices(
        self, x: str, shape: tuple[int, int, int], make: Callable[["Operators"], Step]
    ) -> str:
        """Run a step on `x`, which is [sequence, step, dim], in slices of one size."""
        g, (sequences, steps, dim) = self.g, shape
        size = self.at_once(sequences, steps)
        if spare := -sequences % size:
            x = g.op("Concat", x, g.slice(x, 0, 0, spare), axis=0)
        if g.variant.target == "cpu":
            x = self._scan(g.reshape(x, -1, size, steps, dim), (size, steps, dim), make)
            x = g.reshape(x, -1, steps, dim)
        else:
            step, starts = make(self), range(0, sequences, size)
            x = g.op("Concat", *(step(g.slice(x, 0, at, at + size)) for at in starts), axis=0)
        return g.slice(x, 0, 0, sequences) if spare else x

    def _scan(self, x: str, shape: tuple[int, ...], make: Callable[["Operators"], Step]) -> str:
        """A loop, since the CPU's many slices would each be a set of nodes to load and to pack."""
        body = GraphWriter(self.g.variant)
        graph = body.finish({"x": shape}, {"y": shape}, [make(Operators(body))("x")]).graph
        compose.add_prefix_graph(graph, f"{x}.", inplace=True)
        return self.g.op("Scan", x, body=graph, num_scan_inputs=1)
