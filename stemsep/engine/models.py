"""Finds models for the engine, and leaves out the networks that a job does not need."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np

from stemsep.errors import ModelUnavailable, UsageError
from stemsep.progress import Watcher
from stemsep.settings.options import Residual
from stemsep.system.paths import cache_dir
from stemsep_models import Model, ModelError, load_model, model_names


class Models:
    """The models in a folder or on the hub. Each is loaded once."""

    def __init__(self, repo: Path | None) -> None:
        folder = repo or os.environ.get("STEMSEP_MODEL_DIR")
        self.repo = Path(folder).expanduser() if folder else None
        self._loaded: dict[str, Model] = {}
        self._lock = Lock()

    def names(self) -> list[str]:
        with model_errors():
            return model_names(self.repo)

    def load(self, name: str, watcher: Watcher) -> Model:
        on_download = partial(watcher.report, "download")
        with self._lock, model_errors():
            if name not in self._loaded:
                self._loaded[name] = load_model(name, cache_dir(), self.repo, on_download)
            return self._loaded[name]


@contextmanager
def model_errors() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise ModelUnavailable(str(error)) from error


def residual_stem(model: Model) -> str:
    return "other" if "other" in model.stems else model.stems[-1]


def narrowed(model: Model, wanted: Collection[str], residual: Residual) -> Model:
    """The part of a bag that gives the `wanted` stems. The others then hold just the remainder."""
    if unknown := [stem for stem in wanted if stem not in model.stems]:
        raise UsageError(
            f"{model.name} has no stem named {unknown[0]!r}; choose from {', '.join(model.stems)}."
        )
    needed = set(wanted)
    if residual != "none" and residual_stem(model) in needed:
        # That stem is the mix less all the others, so its own network adds nothing.
        needed = set(model.stems) - {residual_stem(model)}
    used = np.flatnonzero(model.shares @ [stem in needed for stem in model.stems])
    networks = tuple(model.networks[index] for index in used)
    return replace(model, networks=networks, shares=model.shares[used])
