"""The kind of graph that every architecture has: samples in, samples out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Protocol

from stemsep_models.model import Graph, Network, Samples, Shapes, Variant

Decode = Callable[[Mapping[str, Samples]], Samples]


class WritesGraphs(Network, Protocol):
    def graph_file(self, ports: Graph, variant: Variant, cancel: Event | None) -> Path: ...


@dataclass(frozen=True)
class WholeGraph:
    network: WritesGraphs
    variant: Variant

    @property
    def input_shapes(self) -> Shapes:
        return {"wave": (1, 2, self.network.segment_length)}

    @property
    def output_shapes(self) -> Shapes:
        return {"stems": (1, 2 * len(self.network.stems), self.network.segment_length)}

    def file(self, cancel: Event | None = None) -> Path:
        return self.network.graph_file(self, self.variant, cancel)

    def encode(self, segment: Samples, inputs: Mapping[str, Samples]) -> Decode:
        inputs["wave"][0] = segment
        return lambda outputs: outputs["stems"].reshape(-1, *segment.shape)
