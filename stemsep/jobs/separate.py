"""From an audio file to float stems in the store."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from stemsep.audio.decode import SourceInfo, open_source
from stemsep.audio.store import MIX, Entry
from stemsep.engine.engine import Engine, Request
from stemsep.engine.mix import Level, Mix
from stemsep.options import Separation
from stemsep.progress import Watcher
from stemsep_models import Model, Samples


@dataclass(frozen=True)
class Decoded:
    mix: Mix
    info: SourceInfo
    warnings: list[str]


def decode_into(entry: Entry, path: Path, watcher: Watcher) -> Decoded:
    """Decode a whole file first: Demucs normalises a track by the level of all of it."""
    level = Level()
    with open_source(path) as source:
        rate = source.info.sample_rate

        def measured() -> Iterator[Samples]:
            for block in source.blocks():
                level.add(block)
                yield block[None]
                watcher.report("decode", level.frames / rate, (source.info.frames or 0) / rate)

        entry.fill([MIX], measured())
        return Decoded(Mix(partial(entry.read, [MIX]), rate, level), source.info, source.warnings)


def separate_into(
    entry: Entry, mix: Mix, model: Model, separation: Separation, engine: Engine, watcher: Watcher
) -> list[str]:
    """Returns the back ends that did the work."""
    entry.require_space(mix.frames, len(model.stems))
    request = Request(mix, model, separation, watcher)
    with closing(engine.separate(request)) as blocks:
        entry.fill(model.stems, blocks)
    return list(request.backends)
