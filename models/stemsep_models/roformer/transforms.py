"""PyTorch's centred STFT and its inverse, as products with constant tables.

A plain table costs 0.4% of the network's work, and suits every size and hop.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from stemsep_models.roformer.config import Config
from stemsep_models.weights import Tensor
from stemsep_models.writer import GraphWriter


@dataclass(frozen=True)
class Transforms:
    """Spectrograms are [channel, frame, (real or imaginary, bin)]."""

    g: GraphWriter
    config: Config

    def stft(self, wave: str) -> str:
        g, config, hop = self.g, self.config, self.config.stft_hop_length
        margin, needed = config.stft_n_fft // 2, (config.frames + self._hops - 1) * hop
        x = g.reflect(wave, config.chunk_size, margin, margin)
        x = g.op("Concat", x, np.zeros((1, 2, hop)), axis=2)
        x = g.reshape(g.slice(x, 2, 0, needed), 2, -1, hop)
        parts = (g.slice(x, 1, part, part + config.frames) for part in range(self._hops))
        return g.op("MatMul", g.op("Concat", *parts, axis=2), self._table)

    def istft(self, spec: str) -> str:
        """Gives [1, channel, time]."""
        g, config, hop = self.g, self.config, self.config.stft_hop_length
        table, envelope = self._inverse
        x, parts = g.op("MatMul", spec, table), []
        for part in range(self._hops):
            delay = g.integers(0, part, 0, 0, self._hops - 1 - part, 0)
            parts.append(g.op("Pad", g.slice(x, 2, part * hop, (part + 1) * hop), delay))
        x = g.reshape(reduce(partial(g.op, "Add"), parts), 1, 2, -1)
        margin = config.stft_n_fft // 2
        return g.op("Mul", g.slice(x, 2, margin, margin + config.chunk_size), envelope)

    @property
    def _hops(self) -> int:
        """That a frame reaches into."""
        return math.ceil(self.config.stft_n_fft / self.config.stft_hop_length)

    @cached_property
    def _window(self) -> Tensor:
        config = self.config
        window = np.zeros(self._hops * config.stft_hop_length)
        start = (config.stft_n_fft - config.stft_win_length) // 2
        window[start:][: config.stft_win_length] = np.hanning(config.stft_win_length + 1)[:-1]
        return window

    @cached_property
    def _table(self) -> Tensor:
        """Unscaled even with `stft_normalized`: the bands' norms and the inverse undo any scale."""
        turns = np.outer(np.arange(len(self._window)), np.arange(self.config.bins))
        angle = 2 * np.pi * turns / self.config.stft_n_fft
        table: Tensor = np.hstack([np.cos(angle), -np.sin(angle)]) * self._window[:, None]
        return table

    @cached_property
    def _inverse(self) -> tuple[str, str]:
        config = self.config
        # Every bin but the first and the last stands for its mirror image too.
        counts = np.tile([1, *[2] * (config.bins - 2), 1], 2)
        energy = np.zeros(config.chunk_size + len(self._window))
        for start in range(0, config.chunk_size + 1, config.stft_hop_length):
            energy[start : start + len(self._window)] += self._window**2
        energy = energy[config.stft_n_fft // 2 :][: config.chunk_size]
        table = (self._table * counts).T / config.stft_n_fft
        return self.g.constant(table), self.g.constant(1 / energy)
