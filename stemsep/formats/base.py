"""What every output format provides, and the gain that keeps its files from clipping."""

import math
from abc import ABC, abstractmethod
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from stemsep.audio.decode.source import SourceInfo
from stemsep.audio.encode.pcm import SampleDepth
from stemsep.audio.tags import Tags
from stemsep.cache.separated import SeparatedStems
from stemsep.progress import Monitor
from stemsep.settings.options import ClipMode, Output

CEILING = 32767 / 32768  # the largest sample that every integer format holds
LOSSLESS_SHARE = 0.6  # the size of FLAC or ALAC, as a share of plain samples

Recipe = dict[str, object]


@dataclass(frozen=True)
class Headroom:
    """The gain that all stems were written with, and a warning if any was clipped."""

    gain: float = 1.0
    warnings: tuple[str, ...] = ()


class OutputFormat(ABC):
    """One output format with the user's options for it. `registry.FORMATS` lists them."""

    extension: str
    uses_ffmpeg = False  # so that helper processes write its files, where there are cores

    def __init__(self, output: Output) -> None:
        self.output = output
        self.filename = output.filename  # the template of the files' names

    def recipe(self) -> Recipe:
        """The options that decide what a file holds. Users' records store these keys."""
        output = self.output
        return unlike_defaults(
            format=(output.format, "wav"),
            depth=(output.depth, "source"),
            clip_mode=(output.clip_mode, "rescale"),
        )

    def depth(self, source: SampleDepth) -> SampleDepth:
        """The depth of the files, for a source of the given depth."""
        return source if self.output.depth == "source" else self.output.depth

    def exact_depth(self, source: SampleDepth) -> SampleDepth | None:
        """The depth to which the files keep every sample. None if the format is lossy."""
        return "int16" if self.depth(source) == "int16" else "int24"

    def file_tags(self, stem: str, stems: Container[str], tags: Tags) -> Tags:
        """The tags of one of a track's files. `tags` are the track's, and have a title."""
        return tags

    def check_length(self, source: Path, info: SourceInfo, frames: int) -> None:  # noqa: B027
        """Raise BadInput if the format cannot hold this many frames."""

    @abstractmethod
    def files(self, stems: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """Map each file's `{stem}` to those of a model's stems that go into it."""

    @abstractmethod
    def bytes_per_second(self, source: SourceInfo) -> float:
        """Estimate the size of one file."""

    @abstractmethod
    def write(
        self, stems: SeparatedStems, tags: Tags, paths: Mapping[str, Path], monitor: Monitor
    ) -> Headroom:
        """Write each of `files` with its tags. The paths' suffixes are ignored."""


def unlike_defaults(**options: tuple[object, object]) -> Recipe:
    """Keep the values that differ from their defaults, so that a new option redoes nothing."""
    return {key: value for key, (value, default) in options.items() if value != default}


def headroom(peak: float, clip_mode: ClipMode) -> Headroom:
    """Choose one gain for all stems, so that they keep their balance and still add up."""
    if peak <= 1:
        return Headroom()
    if clip_mode == "rescale":
        return Headroom(gain=CEILING / peak)
    return Headroom(warnings=(f"Peaks of up to +{20 * math.log10(peak):.2f} dB were clipped.",))
