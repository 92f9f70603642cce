"""Decodes a producer's own stems, as the tracks of a Stem file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stemsep.audio.decode.source import Source, open_source
from stemsep.audio.encode.pcm import SampleDepth
from stemsep.audio.tags import Tags, read_tags
from stemsep.cache.stems import StoreEntry
from stemsep.engine.mix import BLOCK, reported
from stemsep.engine.resample import resampled
from stemsep.formats.stem.metadata import MASTER, SAMPLE_RATE, STEMS
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.progress import Monitor
from stemsep_models import Samples

_HARMLESS_DIFFERENCE = SAMPLE_RATE // 10  # encoders and resamplers leave this much


@dataclass(frozen=True)
class DecodedTracks:
    """Four stems, and perhaps a master, in the store at 44.1 kHz."""

    stored: StoredTracks
    tags: Tags
    depth: SampleDepth
    warnings: list[str]

    def stem_blocks(self) -> Iterator[Samples]:
        """Read blocks [stem, 2, time]."""
        for start in range(0, self.stored.frames, BLOCK):
            stop = min(start + BLOCK, self.stored.frames)
            yield np.array([self.stored.entry.read_padded(stem, start, stop) for stem in STEMS])


def decode_tracks(files: Mapping[str, Path], entry: StoreEntry, monitor: Monitor) -> DecodedTracks:
    """Decode the files into `entry`. The tags are the master's, or else those of the drums."""
    sources = [_decode(entry, part, files, monitor) for part in files]
    warnings = [warning for source in sources for warning in source.warnings]
    warnings += _length_warnings({path: entry.frames(part) for part, path in files.items()})
    tags = read_tags(sources[0].path, warn=warnings.append)
    if MASTER not in files:
        tags = replace(tags, title=tags.title and tags.title.removesuffix(" (Drums)"))
    is_16_bit = all(source.info.depth == "int16" for source in sources)
    return DecodedTracks(
        StoredTracks.of_parts(entry), tags, "int16" if is_16_bit else "int24", warnings
    )


def _decode(entry: StoreEntry, part: str, files: Mapping[str, Path], monitor: Monitor) -> Source:
    to_come = sum(not entry.frames(each) for each in files)  # each is about as long as this one
    with open_source(files[part]) as source:
        rate = source.info.sample_rate
        source.check_length(
            lambda frames: entry.require_space(frames * SAMPLE_RATE // rate, to_come)
        )

        def blocks() -> Iterator[Samples]:
            decoded = reported(source.blocks(), monitor, "decode", rate, source.info.frames or 0)
            frames = 0
            for block in resampled(decoded, rate, SAMPLE_RATE):
                yield block[None]
                frames += block.shape[1]
                # A header may say too little. The last block may not be on the disk yet.
                entry.require_space(frames + block.shape[1], to_come - 1)

        entry.fill([part], blocks())
    return source


def _length_warnings(lengths: dict[Path, int]) -> list[str]:
    longest = max(lengths.values())
    return [
        f"{path} is {(longest - frames) / SAMPLE_RATE:.1f} s shorter than the longest track, "
        "so silence was added at its end."
        for path, frames in lengths.items()
        if longest - frames > _HARMLESS_DIFFERENCE
    ]
