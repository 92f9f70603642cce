"""Decodes a source into the stem store. A helper process may run this, so it imports little."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from stemsep.audio.decode.source import SourceInfo, open_source
from stemsep.cache.stems import MIX, StoreEntry
from stemsep.engine.mix import Level
from stemsep.progress import Monitor
from stemsep_models import Samples


class DecodedMix(NamedTuple):
    info: SourceInfo
    level: Level
    warnings: list[str]


def decode_mix(path: Path, entry: StoreEntry, stems: int, monitor: Monitor) -> DecodedMix:
    """Fill the entry's mix. Raises NoSpace as soon as so many stems would not fit beside it."""
    level = Level()
    with open_source(path) as source:
        rate = source.info.sample_rate

        def blocks() -> Iterator[Samples]:
            for block in source.blocks():
                level.add(block)
                yield block[None]
                entry.require_space(level.frames, stems)  # the header may say too little
                monitor.report("decode", level.frames / rate, (source.info.frames or 0) / rate)

        entry.fill([MIX], blocks())
    return DecodedMix(source.info, level, source.warnings)
