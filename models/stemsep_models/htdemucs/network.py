"""One htdemucs network, and the two kinds of graph that it has."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING

import numpy as np

from stemsep_models.cutting import Cutting, TrackToCut
from stemsep_models.graph_files import Decode, GraphCache, WholeGraph
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.cutting import OVERLAP, DemucsCutting
from stemsep_models.model import Graph, Samples, Shapes, Variant
from stemsep_models.weights import Weights

if TYPE_CHECKING:
    import onnx

GRAPH_VERSION = 2  # raise it with any change to a graph: it keys every cache
CPU_REVISION = 4  # or this, when only `cpu` graphs change, which spares compiled programs


class HTDemucs:
    has_bf16_graph = True

    def __init__(self, weights: Weights, config: Config, graphs: GraphCache) -> None:
        self.weights, self.config, self.graphs = weights, config, graphs
        self.weights_hash = weights.sha256
        self.graph_version = GRAPH_VERSION
        self.stems = tuple(config.sources)
        self.sample_rate = config.samplerate
        self.segment_length = config.length

    @property
    def operations(self) -> float:
        """Scaled by weights and length from htdemucs's own, which were counted."""
        parameters = sum(map(math.prod, self.weights.shapes.values()))
        return 330e9 * parameters / 42e6 * self.segment_length / 343_980

    def graph(self, variant: Variant) -> Graph:
        return (BareGraph if variant.is_bare else WholeGraph)(self, variant)

    def cutting(self, track: TrackToCut) -> Cutting:
        overlap = OVERLAP if track.overlap is None else track.overlap
        stride = int((1 - overlap) * self.segment_length)
        delays = track.delays(self.sample_rate)
        return DemucsCutting(
            track.frames, self.segment_length, stride, delays, track.mean, track.deviation
        )

    def graph_file(self, ports: Graph, variant: Variant, cancel: Event | None) -> Path:
        build = partial(self._build, ports, variant)
        revision = CPU_REVISION if variant.target == "cpu" else 0
        return self.graphs.file(self, variant, build, cancel, revision)

    def _build(self, ports: Graph, variant: Variant) -> "onnx.ModelProto":
        from stemsep_models.htdemucs.graph import build_graph  # onnx is slow to import

        return build_graph(self.weights, self.config, variant, ports)


@dataclass(frozen=True)
class BareGraph:
    """The network alone, with the least for MIGraphX to compile. SciPy does the STFT."""

    network: HTDemucs
    variant: Variant

    @property
    def input_shapes(self) -> Shapes:
        config = self.network.config
        return {"spec": (1, 4, config.bins_at(0), config.frames), "wave": (1, 2, config.length)}

    @property
    def output_shapes(self) -> Shapes:
        return {
            f"{name}_stems": (1, len(self.network.stems) * shape[1], *shape[2:])
            for name, shape in self.input_shapes.items()
        }

    def file(self, cancel: Event | None = None) -> Path:
        return self.network.graph_file(self, self.variant, cancel)

    def encode(self, segment: Samples, inputs: Mapping[str, Samples]) -> Decode:
        # SciPy is slow to import.
        from stemsep_models.htdemucs.spectrogram import flat_spectrum, istft, stft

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
            stems += flat_spectrum(*grid, length) * spec_mean + wave_mean
            return stems.reshape(-1, 2, length)

        return decode


def _normalize(values: Samples) -> tuple[np.float32, np.float32]:
    mean, deviation = values.mean(), values.std(ddof=1)
    values -= mean
    values /= deviation + np.float32(1e-5)
    return mean, deviation
