"""The cache of built graphs."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from stemsep_models.model import ModelError, Network, Variant

if TYPE_CHECKING:
    import onnx


def cached_graph(
    folder: Path, network: Network, variant: Variant, build: "Callable[[], onnx.ModelProto]"
) -> Path:
    parts = network.weights_hash[:16], network.segment_length, f"v{network.graph_version}"
    name = "-".join(map(str, (*parts, variant.name)))
    entry, staging = folder / name, folder / f"{name}.partial"
    try:
        if not _is_whole(entry):
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / f"{name}.lock"):
                if not _is_whole(entry):
                    for leftover in (entry, staging):
                        shutil.rmtree(leftover, ignore_errors=True)
                    _save(build(), staging / f"{name}.onnx", variant)
                    staging.rename(entry)
    except OSError as error:
        shutil.rmtree(staging, ignore_errors=True)
        raise ModelError(
            f"Cannot write the network's graph to {folder}: {error.strerror or error}; "
            "STEMSEP_CACHE_DIR moves the cache."
        ) from error
    return entry / f"{name}.onnx"


def _save(model: "onnx.ModelProto", path: Path, variant: Variant) -> None:
    import onnx

    path.parent.mkdir()
    # ONNX Runtime maps a separate file of weights, which is quicker and leaner than parsing them.
    # MIGraphX, and people who export the graph, get one file.
    separate = variant.target != "portable"
    weights = f"{path.stem}.weights"  # onnx refuses a name that the working folder has too
    onnx.save(model, path, save_as_external_data=separate, location=weights, size_threshold=4096)
    for written in path.parent.iterdir():
        with written.open("r+b") as file:  # or a power cut could leave zeros of the right size
            os.fsync(file.fileno())
    (path.parent / "sizes").write_text(_sizes(path.parent))


def _is_whole(entry: Path) -> bool:
    record = entry / "sizes"
    return record.exists() and record.read_bytes() == _sizes(entry).encode()


def _sizes(entry: Path) -> str:
    files = sorted(file for file in entry.iterdir() if file.name != "sizes")
    return " ".join(f"{file.name}={file.stat().st_size}" for file in files)
