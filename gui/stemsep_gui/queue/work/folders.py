"""Notices that a folder of tracks, or the output folder, has vanished under the queue."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class GoneFolder:
    path: Path
    is_output: bool

    @property
    def message(self) -> str:
        what = "The output folder" if self.is_output else "The folder"
        return f"{what} {self.path} is gone, so the queue is paused. Bring it back and press Start."


def gone_source_folder(source: Path) -> GoneFolder | None:
    """The topmost one, since all the tracks below it are gone too."""
    gone = [folder for folder in source.parents if not os.path.exists(folder)]  # noqa: PTH110
    return GoneFolder(gone[-1], is_output=False) if gone else None


def gone_output_folder(out: Path) -> GoneFolder | None:
    """For one that was there before. Unlike Path.exists, this never raises."""
    return None if os.path.exists(out) else GoneFolder(out, is_output=True)  # noqa: PTH110
