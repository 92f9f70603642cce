"""Five tracks into a Stem file, with one gain for all of them if any would clip."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from stemsep.errors import raise_if_cancelled
from stemsep.jobs.export import CEILING, Headroom
from stemsep.options import ClipMode
from stemsep.progress import Watcher
from stemsep.traktor.levels import measure
from stemsep.traktor.metadata import SAMPLE_RATE, TRACKS
from stemsep.traktor.stemfile import StemFormat, write_stem_file
from stemsep_models import Samples

# Gives blocks [track, 2, time] at 44.1 kHz, from the start at each call.
Tracks = Callable[[], Iterable[Samples]]

_RETRY_MARGIN = 0.94  # another gain gives other coding errors


def write_unclipped(
    path: Path, tracks: Tracks, format: StemFormat, clip_mode: ClipMode, watcher: Watcher
) -> Headroom:
    def cancellable() -> Iterator[Samples]:
        for block in tracks():
            raise_if_cancelled(watcher.cancel)
            yield block

    levels = measure(cancellable())

    def scaled(gain: float) -> Iterator[Samples]:
        done = 0
        for block in tracks():
            watcher.report("write", done / SAMPLE_RATE, levels.frames / SAMPLE_RATE)
            done += block.shape[-1]
            yield block * gain
        watcher.report("write", done / SAMPLE_RATE, levels.frames / SAMPLE_RATE)

    if clip_mode != "rescale":
        write_stem_file(path, _apart(block.clip(-1, 1) for block in scaled(1)), format)
        if levels.peak <= 1:
            return Headroom()
        excess = 20 * math.log10(levels.peak)
        return Headroom(warnings=(f"Peaks of up to +{excess:.2f} dB were clipped.",))

    is_aac = format.codec == "aac"
    peak = levels.likely_aac_peak if is_aac else levels.peak
    gain = 1.0 if peak <= 1 else CEILING / peak
    while True:
        write_stem_file(path, _apart(scaled(gain)), format)
        if not is_aac or (peak := levels.aac_peak(path, gain)) <= 1:
            return Headroom(gain)
        gain *= _RETRY_MARGIN / peak


def _apart(blocks: Iterable[Samples]) -> list[Iterator[Samples]]:
    """A stream for each track. `itertools.tee` would hold on to dozens of blocks."""
    source = iter(blocks)
    queues: list[deque[Samples]] = [deque() for _ in TRACKS]

    def drain(own: deque[Samples]) -> Iterator[Samples]:
        while True:
            while own:
                yield own.popleft()
            if (block := next(source, None)) is None:
                return
            for queue, samples in zip(queues, block, strict=True):
                queue.append(samples)

    return [drain(queue) for queue in queues]
