"""From float stems in the store to audio files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from stemsep.audio.encode import Encoding, write_audio
from stemsep.audio.store import MIX, Entry
from stemsep.engine.ordered import POLL
from stemsep.errors import raise_if_cancelled
from stemsep.options import ClipMode
from stemsep.progress import Watcher
from stemsep_models import Samples

CEILING = 32767 / 32768  # the largest sample that every integer format holds


@dataclass(frozen=True)
class Headroom:
    gain: float = 1.0
    warnings: tuple[str, ...] = ()


def headroom(peak: float, encoding: Encoding, clip_mode: ClipMode) -> Headroom:
    """One gain for all stems, so that they keep their balance and still add up to the mix."""
    is_float = encoding.depth == "float32" and encoding.format in ("wav", "aiff")
    if is_float or peak <= 1:
        return Headroom()
    if clip_mode == "rescale":
        return Headroom(gain=CEILING / peak)
    return Headroom(warnings=(f"Peaks of up to +{20 * math.log10(peak):.2f} dB were clipped.",))


def write_stems(
    entry: Entry,
    files: Mapping[Path, Sequence[str]],
    encoding: Encoding,
    gain: float,
    watcher: Watcher,
) -> None:
    """Write each file from the sum of its parts, all at once."""
    frames, stop = entry.frames(MIX), Event()
    written = dict.fromkeys(files, 0)

    def blocks(path: Path) -> Iterator[Samples]:
        for block in entry.blocks(files[path]):
            raise_if_cancelled(stop)
            yield block * gain
            written[path] += block.shape[1]

    with ThreadPoolExecutor(len(files), "writer") as pool:
        try:
            running = {
                pool.submit(write_audio, path, blocks(path), encoding, frames) for path in files
            }
            while running:
                finished, running = wait(running, POLL, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                done = sum(written.values()) / len(files)
                watcher.report("write", done / encoding.sample_rate, frames / encoding.sample_rate)
        finally:
            stop.set()
