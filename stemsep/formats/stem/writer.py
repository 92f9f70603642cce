"""Encodes five tracks as a Stem file."""

from __future__ import annotations

import time
from array import array
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import av
import numpy as np

from stemsep.audio.containers.mp4 import STEM_PRIMING
from stemsep.audio.encode import aac
from stemsep.audio.encode.compress import Encoder, Muxer
from stemsep.audio.tags import Tags
from stemsep.audio.tags.writers import mp4_items
from stemsep.engine.mix import BLOCK
from stemsep.engine.ordered import in_order
from stemsep.engine.turns import Turns
from stemsep.formats.stem import boxes, metadata
from stemsep.formats.stem.metadata import DEFAULT_LABELS, SAMPLE_RATE, StemLabel
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.progress import Monitor
from stemsep.system.child_pool import HELPERS
from stemsep.system.processes import usable_cores
from stemsep_models.model import Samples

# The file that began first gets them, so that a batch's files are finished one after another.
_CORES = Turns(usable_cores())
_TICK = Fraction(1, SAMPLE_RATE)
_MUXER_OPTIONS = {"use_editlist": "0", "skip_iods": "0", "movie_timescale": str(SAMPLE_RATE)}


@dataclass(frozen=True, kw_only=True)
class StemFormat:
    """How one Stem file is encoded, labelled and tagged."""

    codec: Literal["aac", "alac"] = "aac"
    alac_bits: Literal[16, 24] = 16
    labels: tuple[StemLabel, ...] = DEFAULT_LABELS
    tags: Tags = field(default_factory=Tags)
    linked: bool = False  # to be played in place of another track, as Traktor 4's own stems are


def write_stem_file(
    path: Path, tracks: StoredTracks, format: StemFormat, monitor: Monitor
) -> float:
    """The suffix of `path` is ignored.

    The result is above 1 if AAC's errors make the file clip, and is then its peak.
    """
    names, peak, sizes = ["Master", *(label.name for label in format.labels)], 0.0, None
    with path.open("w+b") as file:
        with Muxer(file, "ipod", **_MUXER_OPTIONS) as muxer:
            if format.codec == "aac":
                peak, sizes = _write_aac(muxer, names, tracks, monitor)
            else:
                _write_alac(muxer, names, tracks, format.alac_bits, monitor)
        manifest = metadata.stem_json(format.labels, linked=format.linked)
        boxes.make_stem_file(file, manifest, mp4_items(format.tags), sizes)
    return peak


def _write_aac(
    muxer: Muxer, names: Sequence[str], tracks: StoredTracks, monitor: Monitor
) -> tuple[float, list[array[int]]]:
    """Mux a chunk of packets at a time. Gives the peak, and the sizes of each track's packets."""
    options = {"b": str(aac.BITRATE), "flags": "+bitexact", "aac_coder": "fast"}
    streams = [each.stream for each in _encoders(muxer, names, "aac", 0, **options)]
    joiners, sizes = [aac.Joiner() for _ in names], [array("I") for _ in names]
    lead, cores = STEM_PRIMING - aac.PRIMING, usable_cores()  # the encoder adds the rest
    spans = [(start - lead, stop - lead) for start, stop in aac.slices(lead + tracks.frames)]
    frames, began = STEM_PRIMING + tracks.frames, time.perf_counter()

    def encoded(track: int, start: int, stop: int) -> aac.Slice:
        with _CORES.taking(began, monitor.cancel):
            return HELPERS.call(partial(_encode_slice, tracks, track, start, stop))

    def joined(slices: Iterator[aac.Slice]) -> Iterator[tuple[bytes, ...]]:
        """The five tracks' packets, in step."""
        for _, stop in spans:
            yield from zip(*map(aac.Joiner.add, joiners, islice(slices, len(names))), strict=True)
            monitor.report("write", stop / SAMPLE_RATE, tracks.frames / SAMPLE_RATE)
        yield from zip(*map(aac.Joiner.finish, joiners), strict=True)

    with HELPERS, ExitStack() as stack:
        pool = ThreadPoolExecutor(cores, "stem-encoder")
        stack.callback(pool.shutdown, cancel_futures=True)
        tasks = (partial(encoded, track, *span) for span in spans for track in range(len(names)))
        packets = joined(in_order(tasks, pool, lambda: cores + 2, monitor.cancel))
        while chunks := list(zip(*islice(packets, boxes.CHUNK), strict=True)):
            start = len(sizes[0]) * aac.PACKET
            for stream, chunk, track_sizes in zip(streams, chunks, sizes, strict=True):
                whole: av.Packet[Any] = av.Packet(b"".join(chunk))
                whole.stream, whole.time_base, whole.is_keyframe = stream, _TICK, True
                whole.pts = whole.dts = start
                whole.duration = min(len(chunk) * aac.PACKET, frames - start)
                muxer.mux([whole])
                track_sizes.extend(map(len, chunk))
    return max(joiner.peak for joiner in joiners), sizes


def _encode_slice(tracks: StoredTracks, track: int, start: int, stop: int) -> aac.Slice:
    return aac.encode_slice(tracks.read(track, start, stop))


def _write_alac(
    muxer: Muxer, names: Sequence[str], tracks: StoredTracks, bits: int, monitor: Monitor
) -> None:
    encoders = _encoders(muxer, names, "alac", bits)
    with ThreadPoolExecutor(len(encoders), "stem-encoder") as pool:
        for start in range(-STEM_PRIMING, tracks.frames, BLOCK):
            stop = min(start + BLOCK, tracks.frames)
            read = partial(tracks.read, start=start, stop=stop)
            blocks = _rounded_together(list(pool.map(read, range(len(names)))), bits)
            muxer.mux(chain.from_iterable(pool.map(Encoder.encode, encoders, blocks)))
            monitor.report("write", stop / SAMPLE_RATE, tracks.frames / SAMPLE_RATE)
    for encoder in encoders:
        muxer.mux(encoder.encode(None))


def _encoders(
    muxer: Muxer, names: Sequence[str], codec: str, bits: int, **options: str
) -> list[Encoder]:
    encoders = [Encoder(muxer, codec, SAMPLE_RATE, bits, **options) for _ in names]
    for encoder, name in zip(encoders, names, strict=True):
        encoder.stream.metadata["handler_name"] = name  # for other programs
    muxer.container.start_encoding()
    return encoders


def _rounded_together(blocks: Sequence[Samples], bits: int) -> list[Samples]:
    """Round each stem with the error of the one before, so that their sum is rounded only once."""
    step, rounded = np.float32(2.0 ** (1 - bits)), [blocks[0]]
    error = np.zeros_like(blocks[0])
    for stem in blocks[1:]:
        rounded.append(np.rint((stem + error) / step) * step)
        error += stem - rounded[-1]
    return rounded
