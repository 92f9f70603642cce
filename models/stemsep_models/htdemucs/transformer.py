"""The cross-domain transformer between the encoders and the decoders. Tokens are [1, token, dim].

A norm's scale and bias are folded into the layer after it. Left in place, MIGraphX would multiply
the broadcast bias by the weight at compile time, with a naive kernel, for many minutes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stemsep_models.htdemucs.config import Config
from stemsep_models.weights import Tensor, Weights
from stemsep_models.writer import MICROSOFT, GraphWriter

Layer = tuple[Tensor, Tensor]
SUFFIXES = ("", "_t")  # of the spectrogram's and the waveform's weights


class Heads(NamedTuple):
    """The linear layers around one attention. Keys and values need no bias."""

    query: Layer
    key: Tensor
    value: Tensor
    out: Layer


@dataclass(frozen=True)
class Transformer:
    g: GraphWriter
    weights: Weights
    config: Config

    def __call__(self, spec: str, wave: str) -> tuple[str, str]:
        config = self.config
        rows, steps = config.bins_at(config.depth), config.length_at(config.depth)
        positions = (
            _grid_positions(self._dim, rows, config.frames, config.t_max_period),
            _line_positions(self._dim, steps, config.t_max_period),
        )
        tokens = list(map(self._enter, (spec, wave), SUFFIXES, positions))
        for index in range(config.t_layers):
            plain = [self._standardize(x) for x in tokens]
            for side, suffix in enumerate(SUFFIXES):
                name = f"crosstransformer.layers{suffix}.{index}"
                other = plain[1 - side] if index % 2 else None
                x = self._layer(tokens[side], plain[side], other, name)
                x = self.g.standardize(x, 2, 1)
                is_folded = index == config.t_layers - 1 and config.bottom_channels
                tokens[side] = x if is_folded else self._affine(x, *self._norm_out(suffix, index))
        return self._leave(tokens[0], ""), self._leave(tokens[1], "_t")

    @property
    def _dim(self) -> int:
        return self.config.transformer_dim

    def _enter(self, x: str, suffix: str, positions: Tensor) -> str:
        # Attention ignores the tokens' order, so they stay row by row.
        if self.config.bottom_channels:
            weight, bias = self.weights.layer(f"channel_upsampler{suffix}")
            x = self.g.float_linear(x, weight[:, :, 0], bias)
        scale, bias = self.weights.layer(f"crosstransformer.norm_in{suffix}")
        bias = bias + self.config.t_weight_pos_embed * positions
        return self._affine(self._standardize(self.g.to_float(x)), scale, bias)

    def _leave(self, x: str, suffix: str) -> str:
        if self.config.bottom_channels:
            weight, bias = self.weights.layer(f"channel_downsampler{suffix}")
            norm = self._norm_out(suffix, self.config.t_layers - 1)
            x = self.g.float_linear(x, *_after(norm, (weight[:, :, 0], bias)))
        return self.g.to_activation(x)

    def _norm_out(self, suffix: str, index: int) -> Layer:
        return self.weights.layer(f"crosstransformer.layers{suffix}.{index}.norm_out")

    def _layer(self, x: str, own: str, other: str | None, name: str) -> str:
        """Attends to `other`, or without it to itself. The last norm is left out."""

        def layer(part: str) -> Layer:
            return self.weights.layer(f"{name}.{part}")

        g = self.g
        attention = f"{name}.cross_attn" if other else f"{name}.self_attn"
        query, key, value = zip(
            np.split(self.weights[f"{attention}.in_proj_weight"], 3),
            np.split(self.weights[f"{attention}.in_proj_bias"], 3),
            strict=True,
        )
        source_norm = layer("norm2" if other else "norm1")
        query = _scaled(_after(layer("norm1"), query), (self._dim / self.config.t_heads) ** -0.5)
        # Softmax cancels the keys' bias, and passes the values' bias through unchanged.
        key_weight, _ = _after(source_norm, key)
        value_weight, value_bias = _after(source_norm, value)
        out = _after((np.ones(self._dim), value_bias), self.weights.layer(f"{attention}.out_proj"))
        out = _scaled(out, self.weights[f"{name}.gamma_1.scale"])
        query, key_weight, value_weight, out = self._narrowed(
            Heads(query, key_weight, value_weight, out)
        )
        heard_layers = (key_weight, None), (value_weight, None)
        if other:
            heard = self._attend(*self._linears(own, query), *self._linears(other, *heard_layers))
        else:
            heard = self._attend(*self._linears(own, query, *heard_layers))
        x = g.op("Add", x, *self._linears(heard, out))

        widen = _after(layer("norm3" if other else "norm2"), layer("linear1"))
        narrow = _scaled(layer("linear2"), self.weights[f"{name}.gamma_2.scale"])
        return g.op("Add", x, self._feed_forward(self._standardize(x), widen, narrow))

    def _narrowed(self, heads: Heads) -> Heads:
        return heads

    def _linears(self, x: str, *layers: tuple[Tensor, Tensor | None]) -> list[str]:
        return self.g.linears(x, *layers) if layers[1:] else [self.g.linear(x, *layers[0])]

    def _feed_forward(self, x: str, widen: Layer, narrow: Layer) -> str:
        return self.g.linear(self.g.gelu(self.g.linear(x, *widen)), *narrow)

    def _attend(self, query: str, key: str, value: str) -> str:
        g, heads = self.g, self.config.t_heads
        if g.variant.target != "portable":
            operands = map(g.to_product, (query, key, value))
            return g.from_product(
                g.op("MultiHeadAttention", *operands, num_heads=heads, scale=1.0, domain=MICROSOFT)
            )

        def by_head(x: str, *order: int) -> str:
            return g.transpose(g.reshape(g.to_product(x), 1, -1, heads, self._dim // heads), *order)

        scores = g.op("MatMul", by_head(query, 0, 2, 1, 3), by_head(key, 0, 2, 3, 1))
        # A softmax cannot overflow, and casts around it would triple the largest traffic of all.
        shares = g.op("Softmax", g.from_product(scores), axis=-1)
        heard = g.op("MatMul", g.to_product(shares), by_head(value, 0, 2, 1, 3))
        return g.from_product(g.reshape(g.transpose(heard, 0, 2, 1, 3), 1, -1, self._dim))

    def _standardize(self, x: str) -> str:
        return self.g.layer_norm(x, np.ones(self._dim))

    def _affine(self, x: str, scale: Tensor, bias: Tensor) -> str:
        return self.g.op("Add", self.g.op("Mul", x, scale), bias)


def _after(norm: Layer, linear: Layer) -> Layer:
    """The one linear layer that equals a norm's scale and bias followed by `linear`."""
    (scale, shift), (weight, bias) = norm, linear
    return weight * scale, weight @ shift + bias


def _scaled(linear: Layer, scale: Tensor | float) -> Layer:
    weight, bias = linear
    return weight * np.reshape(scale, (-1, 1)), bias * scale


def _line_positions(dim: int, steps: int, period: float) -> Tensor:
    half = dim // 2
    phase = np.arange(steps)[:, None] / period ** (np.arange(half) / (half - 1))
    return np.concatenate([np.cos(phase), np.sin(phase)], axis=1)


def _grid_positions(dim: int, rows: int, frames: int, period: float) -> Tensor:
    half = dim // 2
    rates = period ** (-np.arange(0, half, 2) / half)
    row, frame = np.divmod(np.arange(rows * frames), frames)
    phase = np.concatenate([frame[:, None] * rates, row[:, None] * rates], axis=1)
    return np.stack([np.sin(phase), np.cos(phase)], axis=2).reshape(-1, dim)
