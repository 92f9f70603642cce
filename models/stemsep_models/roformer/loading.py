"""A RoFormer from MSST's settings and a checkpoint: a user's own, or one on the hub."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from stemsep_models.downloads import Downloads
from stemsep_models.graph_files import GraphCache
from stemsep_models.model import Model, ModelError, Stage, stem_names
from stemsep_models.roformer.config import Config, read_config, require_roformer, section
from stemsep_models.roformer.network import RoFormer
from stemsep_models.weights import Weights, not_implemented

SUFFIXES = (".safetensors", ".ckpt", ".pth", ".pt")
USUAL_STEMS = ("drums", "bass", "other", "vocals", "instrumental")


@dataclass(frozen=True)
class PublishedRoFormer:
    repository: str
    revision: str
    filename: str
    sha256: str
    settings: Mapping[str, Any]  # as in MSST's YAML, which such repositories often lack

    def download(self, name: str, downloads: Downloads, graphs: GraphCache) -> Model:
        path = downloads.from_hub(self.repository, self.filename, self.revision, self.sha256)
        return self.read(name, path, graphs)

    def read(self, name: str, path: Path, graphs: GraphCache) -> Model:
        return _model(name, self.settings, path, Weights(path, self.sha256), graphs)


def read_roformer(path: Path, settings: Mapping[str, Any], graphs: GraphCache) -> Model:
    """`path` is that of the settings. The checkpoint beside it has the same name."""
    require_roformer(settings, path)
    beside = {each.name.casefold(): each for each in sorted(path.parent.iterdir())}
    for suffix in SUFFIXES:
        if checkpoint := beside.get(f"{path.stem}{suffix}".casefold()):
            return _model(path.stem, settings, path, Weights(checkpoint), graphs)
    raise ModelError(
        f"{path.parent} has no {path.stem}.ckpt or {path.stem}.safetensors; "
        f"give the checkpoint the same name as {path.name}."
    )


def named_stems(settings: Mapping[str, Any]) -> tuple[tuple[str, ...], str]:
    """The network's stems and, if it has only one, the settings' name for the rest, or ""."""
    training = section(settings, "training")
    instruments, target = _names(training.get("instruments")), training.get("target_instrument")
    if not target or section(settings, "model").get("num_stems", 1) != 1:
        return instruments, ""
    stems = _names([target])
    others = [
        name for name in instruments if name.casefold() not in (*map(str.casefold, stems), "other")
    ]
    return stems, others[0] if len(others) == 1 and len(instruments) == 2 else ""


def _names(listed: object) -> tuple[str, ...]:
    """Stem files and the window's presets look for the usual stems in lower case."""
    return tuple(
        name.lower() if name.lower() in USUAL_STEMS else name for name in stem_names(listed)
    )


def _model(
    name: str, settings: Mapping[str, Any], path: Path, weights: Weights, graphs: GraphCache
) -> Model:
    config = read_config(settings, path, "final_norm.gamma" in weights.shapes)
    stems, rest = named_stems(settings)
    if len(stems) != config.num_stems:
        raise ModelError(
            f"In {path}, num_stems is {config.num_stems}, but instruments and target_instrument "
            f"name {len(stems)}; give each stem a name of its own."
        )
    _check_fit(weights, config, path)
    network = RoFormer(weights, config, stems, graphs)
    recipe = network.weights_hash, config.num_overlap, config.normalize, stems, rest
    identity = hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]
    stage = Stage((network,), np.ones((1, len(stems)), np.float32), stems)
    return Model.of_stage(name, identity, stage, rest)


def _check_fit(weights: Weights, config: Config, path: Path) -> None:
    expected = config.tensor_shapes()
    for name, shape in expected.items():
        if (found := weights.shapes.get(name)) != shape:
            problem = f"lacks {name}" if found is None else f"has {name} as {found}, not {shape}"
            raise ModelError(
                f"{weights.path} does not fit {path.name}: it {problem}. "
                "Use the YAML file that was published with it."
            )
    for name in sorted(weights.shapes.keys() - expected.keys()):
        if not name.endswith(".rotary_embed.freqs"):
            raise not_implemented(
                weights.path, f"a layer that {path.name} does not describe, {name[:80]}"
            )
