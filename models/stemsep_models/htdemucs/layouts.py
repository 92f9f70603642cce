"""The orders in which the convolutional layers can hold their values.

Both branches have channels, rows and time. The spectrogram has a row for each frequency, and the
waveform has one row. Weights are always [out, in, row, time].
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from stemsep_models.weights import Tensor
from stemsep_models.writer import GraphWriter

Pair = tuple[int, int]  # for rows and for time
ROW, TIME = 0, 1


@dataclass(frozen=True)
class Window:
    """How a convolution moves over its input."""

    size: Pair  # of the input
    kernel: Pair = (1, 1)
    before: Pair = (0, 0)  # this and the next are zeros around the input
    after: Pair = (0, 0)
    strides: Pair = (1, 1)
    dilations: Pair = (1, 1)


class Layout(ABC):
    def __init__(self, g: GraphWriter) -> None:
        self.g = g

    @abstractmethod
    def from_channels(self, x: str, channels: int, size: Pair) -> str:
        """From any shape that holds one channel after the other."""

    @abstractmethod
    def to_channels(self, x: str, *shape: int) -> str: ...

    @abstractmethod
    def from_tokens(self, x: str, channels: int, size: Pair) -> str:
        """From [1, row and time, channel]."""

    @abstractmethod
    def to_tokens(self, x: str, channels: int) -> str: ...

    @abstractmethod
    def conv(
        self, x: str, window: Window, weight: Tensor, bias: Tensor | None, gelu: bool = False
    ) -> str:
        """A convolution, perhaps with a GELU after it."""

    @abstractmethod
    def add_to_rows(self, x: str, size: Pair, values: Tensor) -> str:
        """`values` is [row, channel]."""

    @abstractmethod
    def per_channel(self, values: Tensor) -> Tensor:
        """Shaped to meet a value, or a row's moments."""

    @abstractmethod
    def moments(self, x: str, channels: int, size: Pair) -> tuple[str, str]:
        """Each row's mean and one over its deviation, over its channels and time."""

    @abstractmethod
    def padded_and_scaled(self, x: str, size: Pair, channels: int, added: int, scales: str) -> str:
        """Append channels of ones, and multiply by a scale for each row and channel."""

    @abstractmethod
    def norm_gelu(self, x: str, size: Pair, scale: Tensor, bias: Tensor) -> str:
        """A norm over each row's channels and time, and a GELU."""

    @abstractmethod
    def interleave(
        self, x: str, channels: int, size: Pair, axis: int, phases: int, kept: range
    ) -> str:
        """Spread the groups of channels, one for each phase, along an axis, and crop that."""

    def gated_conv(self, x: str, window: Window, weight: Tensor, bias: Tensor | None) -> str:
        """A convolution and a GLU, as two convolutions, so that no wide tensor has to be split."""
        value, gate = (
            self.conv(x, window, weight[half], None if bias is None else bias[half])
            for half in np.split(np.arange(len(weight)), 2)
        )
        return self.g.op("Mul", value, self.g.op("Sigmoid", gate))


class ChannelsFirst(Layout):
    """[1, channel, row, time], with ONNX's own convolutions."""

    def from_channels(self, x: str, channels: int, size: Pair) -> str:
        return self.g.reshape(x, 1, channels, *size)

    def to_channels(self, x: str, *shape: int) -> str:
        return self.g.reshape(x, *shape)

    def from_tokens(self, x: str, channels: int, size: Pair) -> str:
        return self.g.reshape(self.g.transpose(x, 0, 2, 1), 1, channels, *size)

    def to_tokens(self, x: str, channels: int) -> str:
        return self.g.transpose(self.g.reshape(x, 1, channels, -1), 0, 2, 1)

    def conv(
        self, x: str, window: Window, weight: Tensor, bias: Tensor | None, gelu: bool = False
    ) -> str:
        pads = window.before + window.after
        x = self.g.conv(
            x, weight, bias, pads=pads, strides=window.strides, dilations=window.dilations
        )
        return self.g.op("Gelu", x) if gelu else x

    def add_to_rows(self, x: str, size: Pair, values: Tensor) -> str:
        return self.g.op("Add", x, values.T[None, :, :, None])

    def per_channel(self, values: Tensor) -> Tensor:
        return values[None, :, None, None]

    def moments(self, x: str, channels: int, size: Pair) -> tuple[str, str]:
        return self.g.moments(x, 3, 1)

    def padded_and_scaled(self, x: str, size: Pair, channels: int, added: int, scales: str) -> str:
        return self.g.op("Mul", self.g.pad(x, (0, 0, 0, 0, 0, added, 0, 0), 1.0), scales)

    def norm_gelu(self, x: str, size: Pair, scale: Tensor, bias: Tensor) -> str:
        g = self.g
        x = g.op("Mul", g.standardize(x, 3, 1), self.per_channel(scale))
        return g.op("Gelu", g.op("Add", x, self.per_channel(bias)))

    def interleave(
        self, x: str, channels: int, size: Pair, axis: int, phases: int, kept: range
    ) -> str:
        g, (rows, time) = self.g, size
        if axis == TIME:
            x = g.transpose(g.reshape(x, phases, channels * time), 1, 0)
            x = g.reshape(x, 1, channels, 1, time * phases)
        else:
            x = g.transpose(g.reshape(x, phases, channels * rows, time), 1, 0, 2)
            x = g.reshape(x, 1, channels, rows * phases, time)
        return g.slice(x, 2 + axis, kept.start, kept.stop)
