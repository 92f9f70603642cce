"""Demucs's own models: from Demucs's downloads, from the hub, or from its authors' server."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from stemsep_models.downloads import DownloadFailed, Downloads
from stemsep_models.graph_files import GraphCache
from stemsep_models.htdemucs.bag import checksum_in_name, make_bag, read_bag
from stemsep_models.model import Model

SERVER = "https://dl.fbaipublicfiles.com/demucs/hybrid_transformer"


@dataclass(frozen=True)
class PublishedBag:
    repository: str
    checkpoints: tuple[str, ...]  # on the authors' server; several are one for each stem

    def download(self, name: str, downloads: Downloads, graphs: GraphCache) -> Model:
        folder = downloads.folder / self.repository
        paths = [folder / filename for filename in self.checkpoints]
        if not (folder / f"{name}.yaml").exists():
            for path in paths:
                downloads.from_copy(_torch_cache() / path.name, path, checksum_in_name(path))
        if not all(path.exists() for path in paths):
            from_hub = partial(downloads.from_hub, self.repository)
            try:
                listing = from_hub(f"{name}.yaml")
                return read_bag(listing, lambda each: from_hub(f"{each}.safetensors"), graphs)
            except DownloadFailed as failure:
                _from_server(paths, downloads, failure)
        shares = np.eye(len(paths)) if len(paths) > 1 else 1
        return make_bag(folder / f"{name}.yaml", paths, shares, np.inf, graphs)


def _from_server(paths: list[Path], downloads: Downloads, hub_failure: DownloadFailed) -> None:
    server = os.environ.get("STEMSEP_DEMUCS_URL", SERVER).rstrip("/")
    try:
        for path in paths:
            sha256 = checksum_in_name(path)
            if not downloads.from_copy(_torch_cache() / path.name, path, sha256):
                if not server:
                    break
                downloads.from_server(f"{server}/{path.name}", path, sha256)
        else:
            return
    except DownloadFailed as failure:
        raise DownloadFailed(*hub_failure.args, *failure.args) from failure
    raise hub_failure


def _torch_cache() -> Path:
    """Where PyTorch, and so Demucs, keeps its downloads on every system."""
    caches = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    home = os.environ.get("TORCH_HOME", f"{caches}/torch")
    return Path(os.path.expanduser(home), "hub", "checkpoints")  # noqa: PTH111
