"""One safetensors file of trained weights."""

import hashlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from stemsep_models.model import ModelError

# Folding layers into each other is done in double precision, and rounded once.
Tensor = NDArray[np.float64]


class DamagedFile(ModelError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(path, str(cause))  # pickle calls the class with these

    def __str__(self) -> str:
        return "{} is damaged ({}); delete it and get it again.".format(*self.args)


def checksum_path(path: Path) -> Path:
    """Where a download's SHA-256 is kept, so that later damage to it shows."""
    return path.with_suffix(".sha256")


class Weights:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            with safe_open(path, framework="numpy") as tensors:
                self.metadata: dict[str, str] = tensors.metadata() or {}
        except SafetensorError as error:
            raise DamagedFile(path, error) from error
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror or error}.") from error
        if checksum_path(path).exists() and checksum_path(path).read_text() != self.sha256:
            raise DamagedFile(path, "its checksum has changed")

    def __getitem__(self, name: str) -> Tensor:
        # Opened for each tensor, so that the file stays neither mapped nor locked.
        try:
            with safe_open(self.path, framework="numpy") as tensors:
                tensor = np.asarray(tensors.get_tensor(name), np.float64)
        except SafetensorError as error:
            raise DamagedFile(self.path, error) from error
        if not np.isfinite(tensor).all():
            raise DamagedFile(self.path, f"{name} is not finite")
        return tensor

    def layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self[f"{name}.weight"], self[f"{name}.bias"]
