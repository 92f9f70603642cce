"""A job and its result, as plain data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from stemsep.audio.tags import Tags
from stemsep.settings.options import Output, Separation


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that `run_job` needs to know of one track. `plan` makes these."""

    source: Path
    folder: Path
    names: dict[str, str]  # by stem: the file's name below `folder`, with forward slashes
    separation: Separation = field(default_factory=Separation)
    output: Output = field(default_factory=Output)
    weights: str = ""  # tells models of the same name apart
    force: bool = False
    known_tags: Tags = field(default_factory=Tags)  # for a Stem file, where the source lacks them

    @property
    def outputs(self) -> dict[str, Path]:
        return {stem: self.folder / name for stem, name in self.names.items()}


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of a track. The command line's `--json` prints these fields."""

    input: Path
    status: Literal["done", "skipped", "failed"]
    outputs: dict[str, Path] = field(default_factory=dict)  # by stem
    backends: list[str] = field(default_factory=list)
    gain: float = 1.0  # the factor applied to every stem so that none clips
    seconds: float = 0.0  # of wall time
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
