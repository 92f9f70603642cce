"""The models that have a name."""

from dataclasses import dataclass
from pathlib import Path

from stemsep_models.graph_files import GraphCache, Run, run_here
from stemsep_models.htdemucs.bag import read_bag
from stemsep_models.hub import OnDownload, hub_file
from stemsep_models.model import Model, ModelError


@dataclass(frozen=True)
class CatalogEntry:
    repository: str
    summary: str


CATALOG = {
    "htdemucs": CatalogEntry("adefossez/HTDemucs", "drums, bass, other and vocals"),
    "htdemucs_ft": CatalogEntry(
        "adefossez/HTDemucs-ft", "the same, a little cleaner, three times as slow"
    ),
    "htdemucs_6s": CatalogEntry("adefossez/HTDemucs-6s", "adds guitar and piano"),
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
    name: str,
    cache_dir: Path,
    repo: Path | None = None,
    on_download: OnDownload | None = None,
    run_build: Run = run_here,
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

    return read_bag(known, locate, GraphCache(cache_dir / "graphs", run_build))
