"""The encoder and decoder layers. The spectrogram strides over rows, and the waveform over time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stemsep_models.htdemucs.config import KERNEL, STRIDE, Config
from stemsep_models.htdemucs.layouts import ROW, TIME, Layout, Pair, Window
from stemsep_models.htdemucs.transformer import Layer
from stemsep_models.weights import Tensor, Weights

MARGIN = (KERNEL - STRIDE) // 2


@dataclass(frozen=True)
class Branch:
    layout: Layout
    weights: Weights
    config: Config
    axis: int  # the one that it strides over

    def size(self, level: int) -> Pair:
        if self.axis == TIME:
            return 1, self.config.length_at(level)
        return self.config.bins_at(level), self.config.frames

    def encode(self, x: str, level: int) -> str:
        name, size = f"{self._prefix}encoder.{level}", self.size(level)
        window = Window(
            size,
            kernel=self._along(KERNEL, 1),
            before=self._along(MARGIN, 0),
            after=self._along(MARGIN + -size[self.axis] % STRIDE, 0),
            strides=self._along(STRIDE, 1),
        )
        x = self._downsample(x, window, self._layer(f"{name}.conv"))

        def layers(x: str, size: Pair) -> str:
            if self.config.dconv_mode & 1:
                x = self._residuals(x, f"{name}.dconv", size)
            return self._rewrite(x, name, size)

        return self._by_rows(x, level, layers)

    def decode(self, x: str, skip: str, level: int) -> str:
        name = f"{self._prefix}decoder.{self.config.depth - 1 - level}"
        x = self._rewrite(self.layout.g.op("Add", x, skip), name, self.size(level + 1))
        if self.config.dconv_mode & 2:
            x = self._by_rows(x, level, lambda x, size: self._residuals(x, f"{name}.dconv", size))
        return self._upsample(x, *self._layer(f"{name}.conv_tr"), level)

    def _by_rows(self, x: str, level: int, layers: Callable[[str, Pair], str]) -> str:
        """Apply layers in which no row hears another."""
        return layers(x, self.size(level + 1))

    @property
    def _prefix(self) -> str:
        return "t" if self.axis == TIME else ""

    def _along(self, strided: int, other: int) -> Pair:
        return (other, strided) if self.axis == TIME else (strided, other)

    def _layer(self, name: str) -> Layer:
        weight, bias = self.weights.layer(name)
        return (weight[:, :, None] if weight.ndim == 3 else weight), bias

    def _downsample(self, x: str, window: Window, layer: Layer) -> str:
        return self.layout.conv(x, window, *layer, gelu=True)

    def _rewrite(self, x: str, name: str, size: Pair) -> str:
        weight, bias = self._layer(f"{name}.rewrite")
        _, _, rows, time = weight.shape
        pads = rows // 2, time // 2
        return self._gated(x, Window(size, (rows, time), pads, pads), (weight, bias))

    def _gated(self, x: str, window: Window, layer: Layer) -> str:
        return self.layout.gated_conv(x, window, *layer)

    def _upsample(self, x: str, weight: Tensor, bias: Tensor, level: int) -> str:
        """Each of the four output phases is a plain convolution with two taps.

        ConvTranspose is slower, and inaccurate in fp16 on gfx12.
        """
        (inputs, outputs), size, pads = weight.shape[:2], self.size(level + 1), self._along(1, 0)
        taps = weight.reshape(inputs, outputs, 2, STRIDE)[:, :, ::-1].transpose(3, 1, 0, 2)
        taps = taps.reshape(STRIDE * outputs, inputs, *self._along(2, 1))
        window = Window(size, self._along(2, 1), pads, pads)
        kept = range(MARGIN, MARGIN + self.size(level)[self.axis])
        return self._spread(x, window, (taps, np.tile(bias, STRIDE)), level > 0, kept)

    def _spread(self, x: str, window: Window, layer: Layer, gelu: bool, kept: range) -> str:
        """Convolve, and spread the phases in the channels along the axis."""
        x = self.layout.conv(x, window, *layer, gelu)
        grown = window.size[ROW] + window.after[ROW], window.size[TIME] + window.after[TIME]
        return self.layout.interleave(x, len(layer[0]) // STRIDE, grown, self.axis, STRIDE, kept)

    def _residuals(self, x: str, name: str, size: Pair) -> str:
        for index in range(self.config.dconv_depth):
            layer, pads = f"{name}.layers.{index}", (0, 2**index)
            window = Window(size, (1, 3), pads, pads, dilations=(1, 2**index))
            narrow = self.layout.conv(x, window, *self._layer(f"{layer}.0"))
            narrow = self.layout.norm_gelu(narrow, size, *self.weights.layer(f"{layer}.1"))
            x = self.layout.g.op("Add", x, self._widen(narrow, layer, size))
        return x

    def _widen(self, narrow: str, layer: str, size: Pair) -> str:
        """Convolution, norm, GLU and layer scale, with the norm's work done on the narrow side."""
        layout, g, window = self.layout, self.layout.g, Window(size)
        small, matrix = self._widening(layer)
        count = small.shape[1] - 1
        stand_in = layout.conv(narrow, window, small[:, :-1, None, None], small[:, -1])
        mean, inverse = layout.moments(stand_in, len(small), size)

        # Kernels take channels in fours, and in fp16 in eights.
        added = 3 + -(count + 3) % (8 if g.variant.precision == "mixed" else 4)
        scales = self._scales(mean, inverse, np.arange(count + added) - count)
        features = layout.padded_and_scaled(narrow, size, count, added, scales)
        matrix = np.pad(matrix, [(0, 0), (0, added - 3)])
        return layout.gated_conv(features, window, matrix[..., None, None], None)

    def _widening(self, layer: str) -> tuple[Tensor, Tensor]:
        """Two matrices for the wide tensor y = W h + b, which is never made.

        The first takes [h, 1] to few channels with the moments of y. The second takes
        [h / deviation, 1 / deviation, mean / deviation, 1] to the GLU's values and gates.
        """
        weight, bias = self.weights.layer(f"{layer}.3")
        affine = np.column_stack([weight[:, :, 0], bias])
        scale, shift = self.weights.layer(f"{layer}.4")
        matrix = np.column_stack([affine * scale[:, None], -scale, shift])
        matrix[: len(matrix) // 2] *= self.weights[f"{layer}.6.scale"][:, None]
        return _with_same_moments(affine), matrix

    def _scales(self, mean: str, inverse: str, place: Tensor) -> str:
        """By channel: `inverse` up to place 0, then `mean` times `inverse`, then 1."""
        layout, g = self.layout, self.layout.g
        masks = [mask.astype(float) for mask in (place < 1, place == 1, place == 2)]
        if g.variant.target == "portable":
            # MIGraphX's simplify_reshapes fails on a statistic that is broadcast against a mask.
            both = g.op("Concat", inverse, g.op("Mul", mean, inverse), axis=1)
            return g.op("Conv", both, np.column_stack(masks[:2])[..., None, None], masks[2])
        is_scaled, is_mean, is_one = map(layout.per_channel, masks)
        scales = g.op("Add", g.op("Mul", mean, is_mean), is_scaled)
        return g.op("Add", g.op("Mul", scales, inverse), is_one)


def _with_same_moments(matrix: Tensor) -> Tensor:
    """A matrix of few rows, whose product with any vector has the same mean and variance."""
    wide, count = matrix.shape
    few = count + 1 + -(count + 1) % 4
    # In an orthonormal basis that begins with the constant vector, few coordinates are not zero.
    triangle = np.linalg.qr(np.column_stack([np.ones(wide), matrix])).R
    coordinates = np.pad(triangle[:, 1:], [(0, few - len(triangle)), (0, 0)])
    coordinates *= np.sign(triangle[0, 0]) * np.sqrt(few / wide)
    # This reflection takes the first axis back to the constant vector.
    normal = np.full(few, few**-0.5) - np.eye(few)[0]
    small: Tensor = coordinates - 2 * np.outer(normal, normal @ coordinates) / (normal @ normal)
    return small
