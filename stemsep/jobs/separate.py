"""From an audio file to float stems in the store."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from stemsep.audio.decode.source import SourceInfo, open_source
from stemsep.audio.encode.pcm import SampleDepth
from stemsep.engine.engine import Engine, Request
from stemsep.engine.mix import Level, Mix
from stemsep.engine.models import select_networks
from stemsep.jobs.job import Job
from stemsep.progress import Watcher
from stemsep.store.fingerprint import Fingerprint, fingerprint_source
from stemsep.store.stems import MIX, StoreEntry
from stemsep_models import Samples


@dataclass(frozen=True, kw_only=True)
class Separated:
    """What an entry holds. With it, the entry can be exported at any later time."""

    source: Fingerprint
    sample_rate: int
    depth: SampleDepth  # the one that keeps the source's resolution
    stems: tuple[str, ...]
    backends: list[str]
    warnings: list[str]


def fill_entry(
    entry: StoreEntry,
    job: Job,
    engine: Engine,
    watcher: Watcher,
    wanted: Collection[str] = (),
    check_length: Callable[[Job, SourceInfo, int], None] | None = None,
) -> Separated:
    """Decode and separate a job's source. If some stems are `wanted`, only those are valid."""
    model = engine.models.load(job.separation.model, watcher)
    model = select_networks(model, wanted or model.stems, job.separation.residual)
    engine.chain.start(model.networks)
    fingerprint, level = fingerprint_source(job.source, watcher.cancel), Level()

    # The whole file is decoded first: Demucs normalises a track by the level of all of it.
    with open_source(job.source) as source:
        rate = source.info.sample_rate

        def measured() -> Iterator[Samples]:
            for block in source.blocks():
                level.add(block)
                yield block[None]
                watcher.report("decode", level.frames / rate, (source.info.frames or 0) / rate)

        entry.fill([MIX], measured())

    if check_length:  # before the long part
        check_length(job, source.info, level.frames)
    entry.require_space(level.frames, len(model.stems))
    request = Request(Mix(partial(entry.read, [MIX]), rate, level), model, job.separation, watcher)
    with closing(engine.separate(request)) as blocks:
        entry.fill(model.stems, blocks)
    return Separated(
        source=fingerprint,
        sample_rate=rate,
        depth=source.info.depth,
        stems=model.stems,
        backends=list(request.backends),
        warnings=source.warnings,
    )
