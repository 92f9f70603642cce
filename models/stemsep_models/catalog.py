"""The models that have a name, and the YAML file that lists a bag's networks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from stemsep_models.htdemucs.config import read_config
from stemsep_models.htdemucs.network import HTDemucs
from stemsep_models.hub import OnDownload, hub_file
from stemsep_models.model import Model, ModelError
from stemsep_models.weights import DamagedFile, Weights


@dataclass(frozen=True)
class Entry:
    repository: str
    summary: str


CATALOG = {
    "htdemucs": Entry("adefossez/HTDemucs", "drums, bass, other and vocals"),
    "htdemucs_ft": Entry("adefossez/HTDemucs-ft", "the same, a little cleaner, four times as slow"),
    "htdemucs_6s": Entry("adefossez/HTDemucs-6s", "adds guitar and piano"),
}


def model_names(repo: Path | None = None) -> list[str]:
    if repo is None:
        return list(CATALOG)
    if not repo.is_dir():
        raise ModelError(
            f"The model folder {repo} does not exist; check --repo and STEMSEP_MODEL_DIR."
        )
    return sorted(path.stem for path in repo.glob("*.yaml") if not path.name.startswith("."))


def load_model(
    name: str, cache_dir: Path, repo: Path | None = None, on_download: OnDownload | None = None
) -> Model:
    """Read a model from the folder `repo`, or without one from the hub, by way of the cache."""
    names = model_names(repo)
    known = next((known for known in names if known.casefold() == name.casefold()), None)
    if known is None and repo is None:
        raise ModelError(f"There is no model named {name!r}; choose from {', '.join(names)}.")
    if known is None:
        others = f", or choose from {', '.join(names)}" if names else ""
        raise ModelError(f"{repo} has no {name}.yaml; put it there with its weights{others}.")

    def locate(filename: str) -> Path:
        if repo is not None:
            return repo / filename
        return hub_file(CATALOG[known].repository, filename, cache_dir / "hub", on_download)

    return _read_bag(known, locate, cache_dir / "graphs")


def _read_bag(name: str, locate: Callable[[str], Path], graph_dir: Path) -> Model:
    path = locate(f"{name}.yaml")
    try:
        # Every scalar is read as text: unquoted, the signature 955717e8 could pass for a number.
        bag = yaml.load(path.read_bytes(), yaml.BaseLoader)
        filenames = [f"{signature}.safetensors" for signature in bag["models"]]
        longest = float(bag.get("segment", "inf"))
        shares = np.array(bag.get("weights", 1), np.float32)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
    except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
        raise DamagedFile(path, "it is not a list of models") from error

    networks = []
    for filename in filenames:
        weights = Weights(locate(filename))
        config = read_config(weights)
        config = replace(config, segment=min(config.segment, longest))
        networks.append(HTDemucs(weights, config, graph_dir))
    if len({(each.stems, each.sample_rate, each.segment_length) for each in networks}) != 1:
        raise DamagedFile(path, "its models do not go together")
    shape = len(networks), len(networks[0].stems)
    shares = np.full(shape, shares) if shares.ndim == 0 else shares
    if shares.shape != shape or not (shares.sum(axis=0) > 0).all():
        raise DamagedFile(path, "its weights do not fit its models")
    return Model(name, tuple(networks), shares / shares.sum(axis=0))
