"""From an audio file to float stems in the store."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stemsep.audio.decode.source import Source, SourceInfo, open_source
from stemsep.audio.fingerprint import Fingerprint, audio_digests
from stemsep.cache import stem_cache
from stemsep.cache.separated import SeparatedStems, read_kept, write_kept
from stemsep.cache.stems import MIX, StoreEntry, temporary_entry
from stemsep.engine.engine import Engine, Request
from stemsep.engine.mix import Mix
from stemsep.engine.models import select_networks
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.formats import format_for
from stemsep.formats.stem import STEM_FILE, already_separated
from stemsep.outputs.job import Job, ReusableStems
from stemsep.pipeline.decoding import DecodedMix, decode_mix
from stemsep.progress import Monitor, Progress
from stemsep.system.child_pool import HELPERS, SHORT_AUDIO
from stemsep.system.disks import write_errors
from stemsep.system.paths import cache_dir
from stemsep_models import Model, Network, Samples

if TYPE_CHECKING:
    from stemsep.mixing.stems import Stems

Parts = dict[str, tuple[str, ...]]  # what the store holds, and the model's stems in each


@dataclass(frozen=True)
class Separating:
    """How a job is separated: where, and under whose control."""

    engine: Engine
    monitor: Monitor
    keep_as: str | None = None  # the stems' name in the stem cache, if they are to stay there
    on_turn: Callable[[float], None] = lambda seconds: None  # the network is now this track's
    between_blocks: Callable[[], None] = lambda: None  # may wait, or raise to stop the track
    place: float = 0.0  # of the tracks that wait for the network, the lowest goes first
    is_alone: bool = True  # its decoder holds up no other track, so it needs no helper process


@contextmanager
def separated(job: Job, how: Separating) -> Iterator[SeparatedStems]:
    """The stems that the job's files need, for as long as the block lasts."""
    with ExitStack() as stack:
        with write_errors(cache_dir()):
            if how.keep_as:
                entry = stem_cache.kept_entry(how.keep_as)
                stack.enter_context(stem_cache.holding(entry, how.monitor.cancel))
            else:
                entry = stack.enter_context(temporary_entry())
            if has_own_stems(job):
                stems = _unpack(entry, job.source, how.monitor)
            else:
                stems = read_kept(entry, job.source) or _separate(entry, job, how)
        yield stems


def has_own_stems(job: Job) -> bool:
    """Whether the job only analyses a Stem file, whose stems then serve."""
    return job.analyze and not job.names and already_separated(job.source)


def kept_name(job: Job, source: Fingerprint, model: Model) -> str:
    """Where the stem cache has, or is to get, a job's stems. All stems serve in place of some."""
    chosen = job.separation
    settings = {  # these keys are part of the names of stored entries
        "model": chosen.model,
        "overlap": chosen.overlap,
        "shifts": chosen.shifts,
        "residual": chosen.residual,
    }
    recipe: list[object] = [source.audio, job.weights, settings]
    whole, parts = _hashed(recipe), _needed(job, model)[1]
    if tuple(parts) == model.stems or stem_cache.is_finished(stem_cache.kept_entry(whole)):
        return whole
    return _hashed([*recipe, list(parts)])


def needed_networks(job: Job, model: Model) -> tuple[Network, ...]:
    return _needed(job, model)[0].networks


def check_header(source: Source, job: Job) -> None:
    """Refuses, without decoding it, a track that is too long for the job's files."""
    source.check_length(partial(_check_length, job, source.info))


def _check_length(job: Job, info: SourceInfo, frames: int) -> None:
    if job.names:
        format_for(job.output).check_length(job.source, info, frames)


def _hashed(recipe: list[object]) -> str:
    return hashlib.sha256(json.dumps(recipe, sort_keys=True).encode()).hexdigest()[:24]


def _needed(job: Job, model: Model) -> tuple[Model, Parts]:
    """The networks to run. If those give only some stems, the store holds just the job's files."""
    files, residual = format_for(job.output).files(model.stems), job.separation.residual
    wanted = list(files.values())
    if job.output.two_stems and residual != "none":
        del wanted[1]  # whichever networks run, the rest adds up to the mix less the one
    chosen = select_networks(model, set().union(*wanted), residual)
    if len(chosen.networks) < len(select_networks(model, model.stems, residual).networks):
        return chosen, files
    return chosen, {stem: (stem,) for stem in model.stems}


def _separate(entry: StoreEntry, job: Job, how: Separating) -> SeparatedStems:
    engine, monitor = how.engine, how.monitor
    model, parts = _needed(job, engine.models.load(job.separation.model, monitor))
    if not job.reuse:
        engine.chain.start(model.networks)

    # The whole file is decoded first: a model may normalise a track by the level of all of it.
    info, level, warnings = _decode(entry, job, len(parts), how)
    rate = info.sample_rate
    _check_length(job, info, level.frames)
    stems = SeparatedStems(
        source=job.source,
        entry=entry,
        stems=tuple(parts),
        sample_rate=rate,
        frames=level.frames,
        depth=info.depth,
        backends=[],
        warnings=warnings,
    )
    if job.reuse and (reused := _reused(job.reuse, stems, monitor)):
        return reused
    engine.chain.start(model.networks)
    if how.keep_as:  # so that they can be played as they grow
        write_kept(stems, finished=False)
    mix = Mix(partial(entry.read, [MIX]), rate, level)
    on_turn = partial(how.on_turn, stems.seconds)
    request = Request(mix, model, job.separation, monitor, on_turn, how.place)

    def summed(blocks: Iterator[Samples]) -> Iterator[Samples]:
        for block in blocks:
            yield _summed(block, model.stems, parts)
            how.between_blocks()

    with closing(engine.separate(request)) as blocks:
        entry.fill(stems.stems, summed(blocks))
    stems.backends.extend(request.backends)
    if how.keep_as:
        write_kept(stems, finished=True)
    return stems


def _decode(entry: StoreEntry, job: Job, stems: int, how: Separating) -> DecodedMix:
    with open_source(job.source) as source:
        check_header(source, job)
        source.check_length(partial(entry.require_space, parts=1 + stems))
    seconds = (source.info.frames or math.inf) / source.info.sample_rate

    def between_blocks(now: Progress) -> None:
        how.monitor.report(now.stage, now.done, now.total)
        how.between_blocks()

    decode, monitor = partial(decode_mix, job.source, entry, stems), Monitor(between_blocks)
    stays_here = how.is_alone or seconds < SHORT_AUDIO
    return decode(monitor) if stays_here else HELPERS.run(decode, monitor)


def _summed(block: Samples, stems: tuple[str, ...], parts: Parts) -> Samples:
    if tuple(parts) == stems:
        return block
    return np.stack([block[[*map(stems.index, part)]].sum(axis=0) for part in parts.values()])


def _reused(reuse: ReusableStems, mix: SeparatedStems, monitor: Monitor) -> SeparatedStems | None:
    """Puts earlier files into the store, beside the mix. None if they have changed."""
    from stemsep.mixing.stems import open_stems  # a plain run need not wait for it

    try:
        digests = audio_digests(reuse.files, monitor.cancel)
        files = open_stems(reuse.files) if digests == reuse.digests else None
    except (StemsepError, OSError):
        return None
    # A Stem file's last packet may be filled up.
    if files is None or files.frames < mix.frames or files.sample_rate != mix.sample_rate:
        return None
    mix.entry.fill(list(files.labels), _decoded(files, mix.frames, reuse.gain, monitor))
    return replace(mix, stems=tuple(files.labels))


def _decoded(files: "Stems", frames: int, gain: float, monitor: Monitor) -> Iterator[Samples]:
    """The first frames of the stems, as they were before their gain."""
    with closing(files.blocks(0)) as blocks:
        for block in blocks:
            raise_if_cancelled(monitor.cancel)
            if frames > 0:
                yield block[..., :frames] / np.float32(gain)
            frames -= block.shape[-1]


def _unpack(entry: StoreEntry, stem_file: Path, monitor: Monitor) -> SeparatedStems:
    from stemsep.mixing.stems import open_stems

    packed = open_stems({STEM_FILE: stem_file})
    entry.fill(list(packed.labels), _decoded(packed, packed.frames, 1, monitor))
    return SeparatedStems(
        source=stem_file,
        entry=entry,
        stems=tuple(packed.labels),
        sample_rate=packed.sample_rate,
        frames=packed.frames,
        depth=packed.depth,
        backends=[],
        warnings=[],
    )
