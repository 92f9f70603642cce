"""Demucs's YAML file, which lists the networks of a bag and their shares of each stem."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from stemsep_models.graph_files import GraphCache
from stemsep_models.htdemucs.config import read_config
from stemsep_models.htdemucs.network import HTDemucs
from stemsep_models.model import Model, ModelError, Samples, Stage
from stemsep_models.weights import DamagedFile, Weights


def read_bag(name: str, locate: Callable[[str], Path], graphs: GraphCache) -> Model:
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

    networks, is_shortened = [], False
    for filename in filenames:
        weights = Weights(locate(filename))
        trained = read_config(weights)
        config = replace(trained, segment=min(trained.segment, longest))
        is_shortened |= config.length != trained.length
        networks.append(HTDemucs(weights, config, graphs))
    if len({(each.stems, each.sample_rate, each.segment_length) for each in networks}) != 1:
        raise DamagedFile(path, "its models do not go together")
    stems = networks[0].stems
    shape = len(networks), len(stems)
    shares = np.full(shape, shares) if shares.ndim == 0 else shares
    if shares.shape != shape or not (shares.sum(axis=0) > 0).all():
        raise DamagedFile(path, "its weights do not fit its models")
    shares = shares / shares.sum(axis=0)

    # Records and kept stems hold the identity, so that of a usual bag must stay as it is.
    identity = [network.weights_hash[:12] for network in networks]
    if is_shortened:
        identity.append(f"segment{networks[0].segment_length}")
    if not _are_usual(shares):
        identity.append(f"shares{hashlib.sha256(shares.tobytes()).hexdigest()[:12]}")
    return Model.of_stage(name, "-".join(identity), Stage(tuple(networks), shares, stems))


def _are_usual(shares: Samples) -> bool:
    """One network for each stem, as in htdemucs_ft. Where their numbers differ, equal shares."""
    networks, stems = shares.shape
    return np.allclose(shares, np.eye(stems) if networks == stems else 1 / networks)
