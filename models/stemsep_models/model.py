"""All that the rest of stemsep knows about a model, whatever its architecture."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]
Shapes = Mapping[str, tuple[int, ...]]


class ModelError(Exception):
    """A model cannot be found, fetched or read. The text says what to do."""


@dataclass(frozen=True)
class Variant:
    """One way to write a network's graph.

    `portable` keeps to standard operators, for MIGraphX and ROCm. Its `bare` graph leaves the STFT
    to the host, and its `whole` graph goes from samples to samples, as every other target's does.
    """

    target: Literal["portable", "cuda", "webgpu", "cpu"] = "portable"
    precision: Literal["fp32", "mixed", "int8"] = "fp32"
    graph: Literal["bare", "whole"] = "bare"

    @property
    def is_bare(self) -> bool:
        return self.target == "portable" and self.graph == "bare"

    @property
    def name(self) -> str:
        """Tells the files of two variants apart."""
        kind = f"portable-{self.graph}" if self.target == "portable" else self.target
        return f"{kind}-{self.precision}"


class Graph(Protocol):
    """An ONNX graph with static float32 inputs and outputs, and the code on both sides of it."""

    @property
    def input_shapes(self) -> Shapes: ...

    @property
    def output_shapes(self) -> Shapes: ...

    def file(self) -> Path:
        """The cached graph, built on first use. No two graphs share a file name."""

    def encode(
        self, segment: Samples, inputs: Mapping[str, Samples]
    ) -> Callable[[Mapping[str, Samples]], Samples]:
        """Fill `inputs` from a segment [2, length].

        The result turns the graph's outputs into a new array of stems [stem, 2, length].
        """


class Network(Protocol):
    """One set of weights."""

    @property
    def weights_hash(self) -> str: ...

    @property
    def graph_version(self) -> int: ...

    @property
    def stems(self) -> tuple[str, ...]: ...

    @property
    def sample_rate(self) -> int: ...

    @property
    def segment_length(self) -> int: ...

    def graph(self, variant: Variant) -> Graph: ...


@dataclass(frozen=True)
class Model:
    """A bag of networks. Each stem is the weighted sum of what the networks give for it."""

    name: str
    networks: tuple[Network, ...]
    shares: Samples  # [network, stem]; each column adds up to 1

    @property
    def stems(self) -> tuple[str, ...]:
        return self.networks[0].stems

    @property
    def sample_rate(self) -> int:
        return self.networks[0].sample_rate

    @property
    def segment_length(self) -> int:
        return self.networks[0].segment_length
