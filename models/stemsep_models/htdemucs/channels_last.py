"""The layout with the channels last, in which a pointwise convolution is a plain matrix product."""

from stemsep_models.htdemucs.layouts import TIME, ChannelsFirst, Layout, Pair, Window
from stemsep_models.weights import Tensor
from stemsep_models.writer import factors


class ChannelsLast(Layout):
    """[1, row and time, channel]. The kernel planner cancels the transposes around a Conv."""

    def from_channels(self, x: str, channels: int, size: Pair) -> str:
        g = self.g
        return g.transpose(g.reshape(g.to_activation(x), 1, channels, -1), 0, 2, 1)

    def to_channels(self, x: str, *shape: int) -> str:
        return self.g.reshape(self.g.transpose(x, 0, 2, 1), *shape)

    def from_tokens(self, x: str, channels: int, size: Pair) -> str:
        return x

    def to_tokens(self, x: str, channels: int) -> str:
        return x

    def conv(
        self, x: str, window: Window, weight: Tensor, bias: Tensor | None, gelu: bool = False
    ) -> str:
        g, (outputs, inputs) = self.g, weight.shape[:2]
        if window.kernel == (1, 1):
            x = g.linear(x, weight[:, :, 0, 0], bias)
        else:
            x = g.transpose(g.reshape(x, 1, *window.size, inputs), 0, 3, 1, 2)
            x = ChannelsFirst(g).conv(x, window, weight, bias)
            x = g.reshape(g.transpose(x, 0, 2, 3, 1), 1, -1, outputs)
        return g.gelu(x) if gelu else x

    def add_to_rows(self, x: str, size: Pair, values: Tensor) -> str:
        g = self.g
        x = g.op("Add", g.reshape(x, *size, -1), values[:, None])
        return g.reshape(x, 1, -1, values.shape[1])

    def per_channel(self, values: Tensor) -> Tensor:
        return values[None, None]

    def moments(self, x: str, channels: int, size: Pair) -> tuple[str, str]:
        x, axes = self._by_row(x, channels, size)
        return self.g.moments(x, *axes)

    def padded_and_scaled(self, x: str, size: Pair, channels: int, added: int, scales: str) -> str:
        g = self.g
        x = g.pad(g.reshape(x, *size, channels), (0, 0, 0, 0, 0, added), 1.0)
        return g.reshape(g.op("Mul", x, scales), 1, -1, channels + added)

    def norm_gelu(self, x: str, size: Pair, scale: Tensor, bias: Tensor) -> str:
        g = self.g
        x, axes = self._by_row(x, len(scale), size)
        x = g.reshape(g.standardize(x, *axes), 1, -1, len(scale))
        return g.op("Gelu", g.op("Add", g.op("Mul", x, scale), bias))

    def interleave(
        self, x: str, channels: int, size: Pair, axis: int, phases: int, kept: range
    ) -> str:
        g = self.g
        x = g.reshape(x, 1, -1, channels)
        if axis == TIME:
            return g.slice(x, 1, kept.start, kept.stop)
        x = g.transpose(g.reshape(x, *size, phases, channels), 0, 2, 1, 3)
        x = g.slice(g.reshape(x, -1, size[TIME], channels), 0, kept.start, kept.stop)
        return g.reshape(x, 1, -1, channels)

    def _by_row(self, x: str, channels: int, size: Pair) -> tuple[str, tuple[int, ...]]:
        """A shape for each row's statistics, and their axes. One long row takes two steps."""
        rows, time = size
        if rows > 1:
            return self.g.reshape(x, rows, 1, -1), (2,)
        return self.g.reshape(x, 1, *factors(time * channels)), (2, 1)
