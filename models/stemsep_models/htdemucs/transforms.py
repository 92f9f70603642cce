"""The normalisation and the STFT as graph nodes, for the graphs that go from samples to samples.

Spectrograms are five times the size of their samples, and moving them to and from a GPU takes
longer than the network does. No provider has a quick DFT, so it is split, Cooley-Tukey fashion,
into two small matrix products: sample n = Q p + q and bin k = P a + b, where P Q = nfft.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from stemsep_models.htdemucs import spectrogram
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.spectrogram import OVERLAP, WINDOW_ENERGY
from stemsep_models.weights import Tensor
from stemsep_models.writer import EPSILON, GraphWriter, factors


@dataclass(frozen=True)
class Transforms:
    g: GraphWriter
    config: Config

    def around(self, network: Callable[[str, str], tuple[str, str]], wave: str) -> str:
        """Stems [1, stem and channel, time] from `wave`, which is [1, 2, time]."""
        g, config = self.g, self.config
        bins = config.bins_at(0)
        spec, spec_mean, spec_deviation = self._normalize(self.stft(wave), 4 * bins * config.frames)
        wave, wave_mean, wave_deviation = self._normalize(wave, 2 * config.length)
        spec, wave = network(spec, wave)

        # The CPU starts with the branch that ends last. With the waveform, it needs less memory.
        early = self.istft(spec, spec_deviation) if g.variant.target == "cpu" else None
        # Both factors have the result's rank, or MIGraphX's simplify_reshapes fails on them.
        flat = g.constant(spectrogram.flat_spectrum(bins, config.frames, config.length)[None])
        offset = g.op("Add", g.op("Mul", spec_mean, flat), wave_mean)
        wave = g.op("Add", g.op("Mul", wave, wave_deviation), offset)
        return g.op("Add", wave, early or self.istft(spec, spec_deviation))

    def _normalize(self, x: str, count: int) -> tuple[str, str, str]:
        """The result holds the values in their order, but in another shape."""
        g = self.g
        x = g.reshape(x, 1, *factors(count))
        mean = g.mean(x, 2, 1)
        centred = g.op("Sub", x, mean)
        variance = g.op("Mul", g.mean(g.op("Mul", centred, centred), 2, 1), count / (count - 1))
        deviation = g.op("Sqrt", variance)
        return g.op("Div", centred, g.op("Add", deviation, EPSILON)), mean, deviation

    def stft(self, wave: str) -> str:
        g, frames = self.g, self.config.frames
        (p, q), (hop, margin) = self._factors, spectrogram.hop_and_margin(self.config.bins_at(0))
        tail = margin + frames * hop - self.config.length
        x = g.reflect(wave, self.config.length, margin, tail)
        x = g.transpose(g.reshape(x, 2, -1, p // OVERLAP, q), 0, 3, 2, 1)
        x = g.op("Concat", *(g.slice(x, 3, part, part + frames) for part in range(OVERLAP)), axis=2)
        x = g.op("MatMul", self._fine().swapaxes(1, 2), x)
        # MIGraphX moves a product with a plain matrix ahead of a Reshape that keeps the length of
        # its axis, although here the axis then holds other values. It leaves a batch of one alone.
        coarse = self._coarse().T[None] if g.variant.target == "portable" else self._coarse().T
        x = g.op("MatMul", coarse, g.reshape(x, 2, 2 * q, -1))
        return g.reshape(x, 1, 4, -1, frames)

    def istft(self, spec: str, scale: str | float) -> str:
        g, frames = self.g, self.config.frames
        (p, q), (_, margin) = self._factors, spectrogram.hop_and_margin(self.config.bins_at(0))
        coarse, fine = g.constant(self._coarse()), g.constant(self._fine() / WINDOW_ENERGY)
        # Every bin but the first stands for its mirror image too.
        scale = g.op("Mul", scale, np.where(np.arange(p * q // 2), 2.0, 1.0)[:, None])
        stems = []
        for stem in range(len(self.config.sources)):  # one at a time, to need less memory
            x = g.op("Mul", g.slice(spec, 1, 4 * stem, 4 * stem + 4), scale)
            x = g.op("MatMul", coarse, g.reshape(x, 2, q, -1))
            x = g.op("MatMul", fine, g.reshape(x, 2, q, 2 * p, frames))
            parts = []
            for part in range(OVERLAP):
                hops = g.slice(x, 2, part * p // OVERLAP, (part + 1) * p // OVERLAP)
                delay = g.integers(0, 0, 0, part, 0, 0, 0, OVERLAP - 1 - part)
                parts.append(g.op("Pad", hops, delay))
            x = g.reshape(g.transpose(reduce(partial(g.op, "Add"), parts), 0, 3, 2, 1), 1, 2, -1)
            stems.append(g.slice(x, 2, margin, margin + self.config.length))
        return g.op("Concat", *stems, axis=1)

    @property
    def _factors(self) -> tuple[int, int]:
        q = 1 << (self.config.nfft.bit_length() - 1) // 2
        return self.config.nfft // q, q

    def _coarse(self) -> Tensor:
        """The complex sum over a, as [(q, real or imaginary), (real or imaginary, a)]."""
        _, q = self._factors
        angle = 2 * np.pi * np.outer(np.arange(q), np.arange(q // 2)) / q
        cos, sin = np.cos(angle), np.sin(angle)
        return np.block([cos, -sin, sin, cos]).reshape(2 * q, q)

    def _fine(self) -> Tensor:
        """The real part of the sum over b, windowed, as [q, p, (real or imaginary, b)]."""
        (p, q), nfft = self._factors, self.config.nfft
        angle = 2 * np.pi * np.outer(np.arange(nfft), np.arange(p)) / nfft
        rows: Tensor = np.block([np.cos(angle), -np.sin(angle)])
        rows *= spectrogram.window(nfft)[:, None]
        return rows.reshape(p, q, 2 * p).swapaxes(0, 1)
