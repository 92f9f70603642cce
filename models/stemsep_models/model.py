"""All that the rest of stemsep knows about a model, whatever its architecture."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from threading import Event
from typing import Literal, Protocol, Self

from stemsep_models.cutting import Cutting, TrackToCut
from stemsep_models.cutting import Samples as Samples

Shapes = Mapping[str, tuple[int, ...]]
KERNELS_VERSION = 1  # raise it when only `kernels` graphs change, which spares compiled programs


class Fix(Enum):
    """A remedy that a front end words for itself. `stemsep.errors.Remedy` has the same names."""

    USE_MODEL_FOLDER = "use that folder"
    CHECK_MODEL_FOLDER = "choose another"
    NAME_CONFIG = "name its YAML file"

    def __str__(self) -> str:
        return self.value


class ModelError(Exception):
    """A model cannot be found, fetched or read. Its parts, texts and fixes, say what to do."""

    @property
    def parts(self) -> tuple[object, ...]:
        return self.args

    def __str__(self) -> str:
        return "".join(map(str, self.parts))


@dataclass(frozen=True)
class Variant:
    """One way to write a network's graph.

    `portable` keeps to standard operators, for MIGraphX and ROCm. Its `bare` graph leaves the STFT
    to the host, and its `whole` graph goes from samples to samples, as every other target's does.
    """

    target: Literal["portable", "kernels", "cpu"] = "portable"
    precision: Literal["fp32", "mixed", "bf16", "int8"] = "fp32"
    graph: Literal["bare", "whole"] = "bare"

    @property
    def is_bare(self) -> bool:
        return self.target == "portable" and self.graph == "bare"

    @property
    def name(self) -> str:
        """Tells the files of two variants apart."""
        kinds = {"portable": f"portable-{self.graph}", "kernels": f"kernels{KERNELS_VERSION}"}
        return f"{kinds.get(self.target, self.target)}-{self.precision}"


class Graph(Protocol):
    """An ONNX graph with static float32 inputs and outputs, and the code on both sides of it."""

    @property
    def input_shapes(self) -> Shapes: ...

    @property
    def output_shapes(self) -> Shapes: ...

    def file(self, cancel: Event | None = None) -> Path:
        """The cached graph, built on first use. No two graphs share a file name."""

    def encode(
        self, segment: Samples, inputs: Mapping[str, Samples]
    ) -> Callable[[Mapping[str, Samples]], Samples]:
        """Fill `inputs` from a segment [2, length].

        The result turns the graph's outputs into stems [stem, 2, length], or a view of them.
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

    @property
    def operations(self) -> float:
        """Floating-point operations for one segment, roughly."""

    @property
    def has_bf16_graph(self) -> bool:
        """Whether it has a `cpu` graph in that precision."""

    def graph(self, variant: Variant) -> Graph: ...

    def cutting(self, track: TrackToCut) -> Cutting:
        """How its architecture cuts, normalises and joins this track."""


@dataclass(frozen=True)
class Stage:
    """Networks that hear the same segments. Each stem is a weighted sum of what they give."""

    networks: tuple[Network, ...]
    shares: Samples  # [network, the networks' stem]
    stems: tuple[str, ...]  # for each of the networks' stems, the model's stem that it goes into


@dataclass(frozen=True)
class Model:
    """Each stage separates what the stages before it have left of the mix."""

    name: str
    identity: str  # changes with whatever in the model's files changes the stems
    stems: tuple[str, ...]
    stages: tuple[Stage, ...]
    residual_stem: str  # the one that can be had as the mix less all the others

    @classmethod
    def of_stage(cls, name: str, identity: str, stage: Stage, rest: str = "") -> Self:
        stems = with_rest(stage.stems, rest)
        other = next((stem for stem in stage.stems if stem.casefold() == "other"), stems[-1])
        return cls(name, identity, stems, (stage,), other if stems == stage.stems else stems[-1])

    @property
    def networks(self) -> tuple[Network, ...]:
        return tuple(network for stage in self.stages for network in stage.networks)

    @property
    def sample_rate(self) -> int:
        return self.networks[0].sample_rate

    @property
    def segment_length(self) -> int:
        """Of the first stage."""
        return self.networks[0].segment_length


def with_rest(stems: tuple[str, ...], rest: str = "") -> tuple[str, ...]:
    """A single stem gets a second one, for the remainder of the mix."""
    if len(stems) != 1:
        return stems
    usual = {"vocals": "instrumental", "other": "rest"}.get(stems[0].casefold(), "other")
    return (*stems, rest or usual)


def stem_names(listed: object) -> tuple[str, ...]:
    """The distinct names in a model file's list, made fit for files' names beside the mix's own."""
    names: dict[str, str] = {}
    for each in listed if isinstance(listed, list | tuple) else ():
        if isinstance(each, str | int):
            name = re.sub(r'[\x00-\x1f<>:"/\\|?*\ud800-\udfff]', "_", str(each)[:50]).strip(" .")
            name += "_stem" * (name.casefold() in ("", "mix"))
            names.setdefault(name.casefold(), name)
    return tuple(names.values())
