"""The CPU's layers, which work on strips that stay in its cache.

The channels are last, so that every convolution is a matrix product. Nearly every node is one that
ONNX Runtime shares among its threads, which its Transpose, Pad and Slice are not.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from stemsep_models.htdemucs.config import STRIDE
from stemsep_models.htdemucs.convolutions import Branch
from stemsep_models.htdemucs.layouts import TIME, Pair, Window
from stemsep_models.htdemucs.transformer import Layer, Transformer
from stemsep_models.htdemucs.winograd import LEAST_TILES, STRIP, convolve
from stemsep_models.weights import Tensor
from stemsep_models.writer import MICROSOFT, GraphWriter

LEAST_CHANNELS = 8  # gathering fewer costs more than Winograd's method saves


class StripBranch(Branch):
    """Its layout is `ChannelsLast`."""

    @property
    def g(self) -> GraphWriter:
        return self.layout.g

    def _downsample(self, x: str, window: Window, layer: Layer) -> str:
        weight, _ = layer
        if weight.shape[1] < LEAST_CHANNELS:
            return super()._downsample(x, window, layer)
        return self._in_order(*convolve(self.g, x, window, [layer], self.g.gelu), len(weight))

    def _gated(self, x: str, window: Window, layer: Layer) -> str:
        g, (weight, bias) = self.g, layer
        if window.kernel != (1, 1):
            halves = list(zip(np.split(weight, 2), np.split(bias, 2), strict=True))
            return self._in_order(*convolve(g, x, window, halves, self._glu), len(weight) // 2)
        return self._pointwise_glu(x, window.size, weight[..., 0, 0], bias)

    def _pointwise_glu(self, x: str, size: Pair, weight: Tensor, bias: Tensor | None) -> str:
        """The waveform's one long row is cut into strips here, to need less memory."""
        g, places = self.g, math.prod(size)

        def glu(x: str) -> str:
            if bias is None:
                return self._glu(*(g.op("MatMul", x, half.T) for half in np.split(weight, 2)))
            halves = zip(np.split(weight, 2), np.split(bias, 2), strict=True)
            return self._glu(*(g.op("Gemm", x, half.T, shift) for half, shift in halves))

        length = _part(places, STRIP // (len(weight) // 2))
        if not LEAST_TILES <= length < places:
            return glu(g.reshape(x, places, -1))
        return g.scan(glu, g.reshape(x, -1, length, weight.shape[1]))

    def _spread(self, x: str, window: Window, layer: Layer, gelu: bool, kept: range) -> str:
        x, places = convolve(self.g, x, window, [layer], self.g.gelu if gelu else lambda x: x)
        step, phase = np.divmod(kept, STRIDE)
        places = places.take(step, self.axis) * STRIDE + phase.reshape(self._along(-1, 1))
        return self._in_order(x, places, len(layer[0]) // STRIDE)

    def _in_order(self, x: str, places: Tensor, channels: int) -> str:
        indices = self.g.constant(places.reshape(1, -1), np.int32)
        return self.g.op("Gather", self.g.reshape(x, -1, channels), indices)

    def _glu(self, value: str, gate: str) -> str:
        return self.g.op("Mul", value, self.g.op("Sigmoid", gate))

    def _by_rows(self, x: str, level: int, layers: Callable[[str, Pair], str]) -> str:
        g, (rows, time) = self.g, self.size(level + 1)
        channels = self.config.channels * 2**level
        size = _part(rows, STRIP // (time * channels)), time
        x = g.scan(lambda strip: layers(strip, size), g.reshape(x, -1, *size, channels))
        return g.reshape(x, 1, -1, channels)

    def _residuals(self, x: str, name: str, size: Pair) -> str:
        """`x` is [row, time, channel]. The few narrow channels come before time instead."""
        for index in range(self.config.dconv_depth):
            layer = f"{name}.layers.{index}"
            narrow = self._narrow(x, *self.weights.layer(f"{layer}.0"), 2**index)
            narrow = self.g.gelu(self._norm(narrow, size, *self.weights.layer(f"{layer}.1")))
            x = self.g.op("Add", x, self._widen(narrow, layer, size))
        return x

    def _narrow(self, x: str, weight: Tensor, bias: Tensor, dilation: int) -> str:
        """Each tap's product comes first, so that only narrow values are shifted and added."""
        g, (count, channels, taps) = self.g, weight.shape
        by_tap = weight.swapaxes(1, 2).reshape(-1, channels)
        x = g.op("FusedMatMul", by_tap, x, transB=1, domain=MICROSOFT)
        adding = np.tile(np.eye(taps), (count, 1, 1))
        return g.conv(x, adding, bias, group=count, dilations=[dilation], pads=[dilation] * 2)

    def _norm(self, x: str, size: Pair, scale: Tensor, bias: Tensor) -> str:
        g = self.g
        if self.axis == TIME:  # one row, which is too long for a single sum
            return g.op("Add", g.op("Mul", g.standardize(x, 2, 1), scale[:, None]), bias[:, None])
        return g.layer_norm(x, *(each[:, None].repeat(size[TIME], 1) for each in (scale, bias)))

    def _widen(self, narrow: str, layer: str, size: Pair) -> str:
        g, (small, matrix) = self.g, self._widening(layer)
        count = matrix.shape[1]
        features = g.pad(narrow, (0, 0, 0, 0, 3, 0), 1.0)
        stand_in = g.op("MatMul", np.pad(small, [(0, 0), (0, 2)]), features)
        if self.axis == TIME:
            mean, inverse = g.moments(stand_in, 2, 1)
        else:
            mean, inverse = g.layer_moments(stand_in, (len(small), size[TIME]))
        scales = self._scales(mean, inverse, np.arange(count) + 3 - count)
        features = g.op("Mul", features, g.reshape(scales, -1, count, 1))
        wide = self._pointwise_glu(g.transpose(features, 0, 2, 1), size, matrix, None)
        return g.reshape(wide, *size, -1)


class StripTransformer(Transformer):
    def _feed_forward(self, x: str, widen: Layer, narrow: Layer) -> str:
        """In strips of tokens, since the wide values of all at once would take the most memory."""
        g, config = self.g, self.config
        tokens = config.bins_at(config.depth) * config.frames, config.length_at(config.depth)
        strips = g.reshape(x, -1, _part(math.gcd(*tokens), STRIP // self._dim), self._dim)
        layers = partial(super()._feed_forward, widen=widen, narrow=narrow)
        return g.reshape(g.scan(layers, strips), 1, -1, self._dim)


def _part(count: int, most: int) -> int:
    """The largest divisor of `count` up to `most`, or 1."""
    return max((each for each in range(1, most + 1) if count % each == 0), default=1)
