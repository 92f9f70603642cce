"""The encoder and decoder layers.

Both branches are [1, channel, row, time]. The spectrogram has a row for each frequency and strides
over rows; the waveform has one row and strides over time.
"""

from dataclasses import dataclass

import numpy as np

from stemsep_models.htdemucs.config import KERNEL, STRIDE, Config
from stemsep_models.weights import Tensor, Weights
from stemsep_models.writer import GraphWriter

CHANNEL, ROW, TIME = 1, 2, 3
MARGIN = (KERNEL - STRIDE) // 2


@dataclass(frozen=True)
class Branch:
    g: GraphWriter
    weights: Weights
    config: Config
    axis: int  # the one that it strides over

    def encode(self, x: str, level: int) -> str:
        name = f"{self._prefix}encoder.{level}"
        shortfall = -self._size(level) % STRIDE
        x = self.g.conv(
            x,
            *self._layer(f"{name}.conv"),
            strides=self._along(STRIDE, 1),
            pads=self._along(MARGIN, 0) + self._along(MARGIN + shortfall, 0),
        )
        x = self.g.op("Gelu", x)
        if self.config.dconv_mode & 1:
            x = self._residuals(x, f"{name}.dconv")
        return self._gated_conv(x, *self._layer(f"{name}.rewrite"))

    def decode(self, x: str, skip: str, level: int) -> str:
        name = f"{self._prefix}decoder.{self.config.depth - 1 - level}"
        x = self._gated_conv(self.g.op("Add", x, skip), *self._layer(f"{name}.rewrite"))
        if self.config.dconv_mode & 2:
            x = self._residuals(x, f"{name}.dconv")
        return self._upsample(x, *self._layer(f"{name}.conv_tr"), level)

    @property
    def _prefix(self) -> str:
        return "t" if self.axis == TIME else ""

    def _size(self, level: int) -> int:
        return self.config.length_at(level) if self.axis == TIME else self.config.bins_at(level)

    def _along(self, strided: int, other: int) -> list[int]:
        return [other, strided] if self.axis == TIME else [strided, other]

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        weight, bias = self.weights.layer(name)
        return (weight[:, :, None] if weight.ndim == 3 else weight), bias

    def _gated_conv(self, x: str, weight: Tensor, bias: Tensor, scale: Tensor | float = 1) -> str:
        """A convolution and a GLU, as two convolutions, so that no wide tensor has to be split."""
        pads = [size // 2 for size in weight.shape[2:]] * 2
        half = len(bias) // 2
        value_weight = weight[:half] * np.reshape(scale, (-1, 1, 1, 1))
        value = self.g.conv(x, value_weight, bias[:half] * scale, pads=pads)
        gate = self.g.conv(x, weight[half:], bias[half:], pads=pads)
        return self.g.op("Mul", value, self.g.op("Sigmoid", gate))

    def _upsample(self, x: str, weight: Tensor, bias: Tensor, level: int) -> str:
        g, size = self.g, self._size(level)
        # Each of the four output phases is a plain convolution with two taps. ConvTranspose is
        # slower, and inaccurate in fp16 on gfx12.
        inputs, outputs = weight.shape[:2]
        taps = weight.reshape(inputs, outputs, 2, STRIDE)[:, :, ::-1].transpose(1, 3, 0, 2)
        taps = taps.reshape(outputs * STRIDE, inputs, *self._along(2, 1))
        x = g.conv(x, taps, bias.repeat(STRIDE), pads=self._along(1, 0) * 2)
        x = g.op("Gelu", x) if level else x
        steps = self._size(level + 1) + 1
        if self.axis == TIME:
            x = g.transpose(g.reshape(x, outputs, STRIDE, steps), 0, 2, 1)
        else:
            x = g.transpose(g.reshape(x, outputs, STRIDE, steps, -1), 0, 2, 1, 3)
        x = g.reshape(x, 1, outputs, *self._along(steps * STRIDE, -1))
        return g.slice(x, self.axis, MARGIN, MARGIN + size)

    def _residuals(self, x: str, name: str) -> str:
        for index in range(self.config.dconv_depth):
            layer, dilation = f"{name}.layers.{index}", 2**index
            narrow = self.g.conv(
                x, *self._layer(f"{layer}.0"), dilations=[1, dilation], pads=[0, dilation] * 2
            )
            narrow = self.g.op("Gelu", self._norm(narrow, *self.weights.layer(f"{layer}.1")))
            widen = self._widen if self.g.variant.target == "portable" else self._widen_normalized
            x = self.g.op("Add", x, widen(narrow, layer))
        return x

    def _norm(self, x: str, scale: Tensor, bias: Tensor) -> str:
        x = self.g.op("Mul", self.g.standardize(x, TIME, CHANNEL), scale[None, :, None, None])
        return self.g.op("Add", x, bias[None, :, None, None])

    def _widen(self, narrow: str, layer: str) -> str:
        """Convolution, norm, GLU and layer scale, for a compiler that fuses them by itself."""
        g, layer_scale = self.g, self.weights[f"{layer}.6.scale"]
        half = len(layer_scale)
        folded = np.concatenate([layer_scale, np.ones(half)])
        scale, bias = self.weights.layer(f"{layer}.4")
        wide = self._norm(g.conv(narrow, *self._layer(f"{layer}.3")), scale * folded, bias * folded)
        gate = g.op("Sigmoid", g.slice(wide, CHANNEL, half, 2 * half))
        return g.op("Mul", g.slice(wide, CHANNEL, 0, half), gate)

    def _widen_normalized(self, narrow: str, layer: str) -> str:
        """The same as `_widen`, with the norm applied to the tensor that is 16 times smaller.

        The wide tensor is y = W h + b, and (y - mean) / deviation is linear in the channels
        [h, 1, mean] / deviation. Its variance is a quadratic form in those channels too.
        """
        g = self.g
        weight, bias = self.weights.layer(f"{layer}.3")
        count = weight.shape[1]
        added = 2 + -(count + 2) % 4  # the CPU's blocked kernels take channels in fours
        centring = np.zeros((len(bias), count + added))
        centring[:, : count + 2] = np.column_stack([weight[:, :, 0], bias, -np.ones_like(bias)])

        ones = g.op("Pad", narrow, g.integers(0, 0, 0, 0, 0, added, 0, 0), 1.0)
        is_mean = np.arange(count + added) == count + 1
        averaging = np.outer(is_mean, centring.mean(axis=0) * ~is_mean)[..., None, None]
        features = g.op("Mul", ones, g.op("Conv", g.mean(ones, TIME), averaging, 1.0 - is_mean))

        root = np.linalg.qr(centring).R
        spread = g.op("Conv", features, root[..., None, None] * np.sqrt(len(root) / len(bias)))
        variance = g.mean(g.op("Mul", spread, spread), TIME, CHANNEL)
        features = g.op("Mul", features, g.inverse_deviation(variance))

        scale, shift = self.weights.layer(f"{layer}.4")
        widening = (centring * scale[:, None])[..., None, None]
        return self._gated_conv(features, widening, shift, self.weights[f"{layer}.6.scale"])
