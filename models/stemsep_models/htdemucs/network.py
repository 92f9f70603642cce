"""One htdemucs network: its graphs, and the normalisation and STFT around them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stemsep_models.graph_files import cached_graph
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.spectrogram import istft, stft
from stemsep_models.model import Samples, Shapes, Variant
from stemsep_models.weights import Weights

if TYPE_CHECKING:
    import onnx

GRAPH_VERSION = 1  # raise it with any change to a graph: it keys every cache


class HTDemucs:
    def __init__(self, weights: Weights, config: Config, graph_dir: Path) -> None:
        self.weights, self.config, self.graph_dir = weights, config, graph_dir
        self.weights_hash = weights.sha256
        self.graph_version = GRAPH_VERSION
        self.stems = tuple(config.sources)
        self.sample_rate = config.samplerate
        self.segment_length = config.length

    def graph(self, variant: Variant) -> "HTDemucsGraph":
        return HTDemucsGraph(self, variant)


@dataclass(frozen=True)
class HTDemucsGraph:
    network: HTDemucs
    variant: Variant

    @property
    def input_shapes(self) -> Shapes:
        return self.network.config.input_shapes

    @property
    def output_shapes(self) -> Shapes:
        return self.network.config.output_shapes

    def file(self) -> Path:
        return cached_graph(self.network.graph_dir, self.network, self.variant, self._build)

    def encode(
        self, segment: Samples, inputs: Mapping[str, Samples]
    ) -> Callable[[Mapping[str, Samples]], Samples]:
        spec, wave = inputs["spec"], inputs["wave"]
        grid, length = spec.shape[2:], wave.shape[2]
        stft(segment, spec.reshape(2, 2, *grid))
        wave[0] = segment
        spec_mean, spec_deviation = _normalize(spec)
        wave_mean, wave_deviation = _normalize(wave)

        def decode(outputs: Mapping[str, Samples]) -> Samples:
            stems = istft(outputs["spec_stems"].reshape(-1, 2, *grid), length)
            stems *= spec_deviation
            stems += outputs["wave_stems"][0] * wave_deviation
            # The inverse STFT is linear, so the spectrogram's mean can be added after it.
            stems += _flat_spectrum(grid, length) * spec_mean + wave_mean
            return stems.reshape(-1, 2, length)

        return decode

    def _build(self) -> "onnx.ModelProto":
        from stemsep_models.htdemucs.graph import build_graph  # onnx is slow to import

        return build_graph(self.network.weights, self.network.config, self.variant)


def _normalize(values: Samples) -> tuple[np.float32, np.float32]:
    mean, deviation = values.mean(), values.std(ddof=1)
    values -= mean
    values /= deviation + np.float32(1e-5)
    return mean, deviation


@cache
def _flat_spectrum(grid: tuple[int, int], length: int) -> Samples:
    return istft(np.ones((1, 2, *grid), np.float32), length)
