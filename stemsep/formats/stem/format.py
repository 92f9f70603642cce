"""The Stem file as an output format: five tracks in one file, at one gain."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from stemsep.audio.decode.source import SourceInfo
from stemsep.audio.encode.pcm import SampleDepth
from stemsep.audio.tags import Tags
from stemsep.cache.separated import SeparatedStems
from stemsep.errors import Remedy, UsageError
from stemsep.formats.base import (
    LOSSLESS_SHARE,
    Headroom,
    OutputFormat,
    Recipe,
    headroom,
    unlike_defaults,
)
from stemsep.formats.stem import STEM_FILE
from stemsep.formats.stem.levels import measure
from stemsep.formats.stem.metadata import SAMPLE_RATE, STEMS, TRACKS, chosen_labels
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.progress import Monitor
from stemsep.settings.options import Output

_RETRY_MARGIN = 0.94  # another gain gives other coding errors


class StemFiles(OutputFormat):
    """Writes Stem files, which go straight into the output folder, without the model's."""

    extension = "stem.mp4"
    uses_ffmpeg = True

    def __init__(self, output: Output) -> None:
        super().__init__(output)
        self._labels = chosen_labels(output.stem_names, output.stem_colors)
        name = re.sub(r"(?i) *\(\{stem_title\}\)", "", output.filename)
        # Any other template with a stem, as the default is, is meant for separate files.
        name = "{track}.{ext}" if "{stem" in name.lower() else name
        self.filename = name if re.match(r"(\.\.|[A-Za-z]:)?[/\\]", name) else f"../{name}"

    def recipe(self) -> Recipe:
        output = self.output
        return super().recipe() | unlike_defaults(
            codec=(output.codec, "aac"),
            stem_names=(output.stem_names, ()),
            stem_colors=(output.stem_colors, ()),
            analyze=(output.analyze, False),
            tempo_range=(output.tempo_range, ()),
        )

    def exact_depth(self, source: SampleDepth) -> SampleDepth | None:
        return super().exact_depth(source) if self.output.codec == "alac" else None

    def files(self, stems: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        if not set(stems) >= set(STEMS):
            raise UsageError(
                "A Stem file needs drums, bass, other and vocals, and this model gives "
                f"{', '.join(stems)}; ",
                Remedy.CHOOSE_FOUR_STEMS,
                ".",
            )
        return {STEM_FILE: STEMS}

    def bytes_per_second(self, source: SourceInfo) -> float:
        from stemsep.audio.encode import aac

        if self.output.codec == "aac":
            return len(TRACKS) * aac.BITRATE / 8
        frame_bytes = 4 if self.depth(source.depth) == "int16" else 6
        return len(TRACKS) * SAMPLE_RATE * frame_bytes * LOSSLESS_SHARE

    def write(
        self, stems: SeparatedStems, tags: Tags, paths: Mapping[str, Path], monitor: Monitor
    ) -> Headroom:
        tracks = StoredTracks.of_separation(stems.entry, stems.sample_rate)
        return self.write_tracks(paths[STEM_FILE], tracks, tags, stems.depth, monitor)

    def write_tracks(
        self, path: Path, tracks: StoredTracks, tags: Tags, source: SampleDepth, monitor: Monitor
    ) -> Headroom:
        """Write five tracks. AAC overshoots, so a file that clips is written again, lower."""
        # Planning need not wait for PyAV.
        from stemsep.formats.stem.writer import StemFormat, write_stem_file

        bits: Literal[16, 24] = 16 if self.depth(source) == "int16" else 24
        format = StemFormat(codec=self.output.codec, alac_bits=bits, labels=self._labels, tags=tags)
        levels = measure(tracks, monitor.cancel)
        if self.output.clip_mode != "rescale":
            write_stem_file(path, replace(tracks, clips=True), format, monitor)
            return headroom(levels.peak, self.output.clip_mode)
        is_aac = format.codec == "aac"
        gain = headroom(levels.likely_aac_peak if is_aac else levels.peak, "rescale").gain
        while (peak := write_stem_file(path, replace(tracks, gain=gain), format, monitor)) > 1:
            gain *= _RETRY_MARGIN / peak
        return Headroom(gain)
