"""Tells whether a file still holds the same audio, whatever happened to its tags.

Records keep these values, so no release may change how they are computed. That is why the digest
is of the encoded audio: what a decoder makes of it may differ between versions and processors.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from threading import Event
from time import time_ns
from typing import BinaryIO

from msgspec import Struct, field

from stemsep.audio.containers import iff, mp4, mpeg, sniff
from stemsep.audio.unreadable import Unreadable, explained
from stemsep.progress import Monitor
from stemsep.system.child_pool import HELPERS

_FIRST_CHUNK, _CHUNK = 1 << 17, 1 << 20  # bytes; an opening seldom needs more than the first
_SAMPLE = 1 << 12
_OPENING_BYTES, _OPENING_PACKETS = 1 << 16, 200
_COARSE_TICK = 2 * 10**9  # FAT and exFAT may keep times to only 2 s
_INTERLEAVED = ("mov", "ogg", "asf", "matroska", "avi", "flv", "mpeg", "mpegts", "caf", "w64")


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """A file's place, stamp and digests when it was last seen. Records keep the given names."""

    path: str = field(name="path")  # absolute, with links resolved
    stamp: str = field(name="stamp")
    audio: str = field(name="audio")  # its `audio_digest`
    opening: str = field(name="opening", default="")  # its `opening_digest`
    sample: str = field(name="sample", default="")  # a source's `sample_digest`

    @property
    def size(self) -> int:
        size = self.stamp.partition("@")[0]
        return int(size) if size.isdecimal() else 0


def stamp(path: str | Path) -> str | None:
    """The size and time of a file; None if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116 - planning calls this with strings, for speed
    except (OSError, ValueError):
        return None
    return f"{status.st_size}@{status.st_mtime_ns}"


def fingerprint_source(path: Path, cancel: Event | None = None) -> Fingerprint:
    with explained(path):
        status, before = path.stat(), stamp(path)
        if not stat.S_ISREG(status.st_mode):
            raise Unreadable("is not a file")
        # Another write within this tick of a coarse clock would leave the stamp as it is.
        racy = (
            status.st_mtime_ns % 10**7 == 0 and 0 <= time_ns() - status.st_mtime_ns < _COARSE_TICK
        )
        # Without its time, a stamp matches no file.
        trusted = before if before and not racy else f"{status.st_size}@"
        sample, opening = sample_digest(path), opening_digest(path)
        # Some files are read packet by packet, which would hold up a batch's other threads.
        digest, monitor = partial(_digest, path, None), Monitor(cancel=cancel)
        audio = HELPERS.run(digest, monitor) if HELPERS.has_idle_child else digest(monitor)
        return Fingerprint(os.path.realpath(path), trusted, audio, opening, sample)


def audio_digest(path: Path, cancel: Event | None = None, size: int | None = None) -> str:
    """A digest of all the audio, or of that in the file's first `size` bytes."""
    return _digest(path, size, Monitor(cancel=cancel))


def _digest(path: Path, size: int | None, monitor: Monitor) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for piece in _audio_bytes(file if size is None else sniff.view(file, stop=size)):
            monitor.report("decode", 0, 1)  # only so that it can be cancelled
            digest.update(piece)
    return digest.hexdigest()[:32]


def audio_digests(paths: Mapping[str, Path], cancel: Event | None = None) -> dict[str, str]:
    """The `audio_digest` of each of a track's files, read side by side."""
    with ThreadPoolExecutor(thread_name_prefix="digest") as pool:
        digests = pool.map(partial(audio_digest, cancel=cancel), paths.values())
        return dict(zip(paths, digests, strict=True))


def opening_digest(path: Path) -> str:
    """A digest of the first audio that is not silent, which quickly tells most files apart."""
    opening = b""
    with path.open("rb") as file:
        for piece in _audio_bytes(file, _OPENING_PACKETS):
            opening += piece.replace(b"\0", b"")
            if len(opening) >= _OPENING_BYTES:
                break
    return hashlib.sha256(opening[:_OPENING_BYTES]).hexdigest()[:16]


def sample_digest(path: Path) -> str:
    """A digest of two small pieces, which tells apart two songs of the same size and time."""
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        for position in (size // 2, size // 4 * 3):
            file.seek(position)
            digest.update(file.read(_SAMPLE))
    return digest.hexdigest()[:16]


def _audio_bytes(file: BinaryIO, packets: int | None = None) -> Iterator[bytes]:
    demuxer, start = sniff.container(file)
    is_stem_file = (demuxer, start) == ("mov", 0) and not packets and mp4.has_stem_box(file)
    if is_stem_file and (tracks := mp4.plain_audio_chunks(file)):
        yield from _chunks(file, tracks)
        return
    if demuxer in _INTERLEAVED:
        yield from _packets(file, start, demuxer, packets)
        return
    chunks = list(iff.chunks(file))
    if (audio := iff.audio_chunk(chunks)) is None:
        start = _after_flac_blocks(file, start) if demuxer == "flac" else start
        yield from _span(file, start, mpeg.before_trailing_tags(file))
        return
    for chunk in chunks:
        if chunk.name in (b"fmt ", b"COMM"):
            yield from _span(file, chunk.start, chunk.start + chunk.size)
    # A recorder that was cut off leaves a wrong size, and audio where the next chunk should be.
    end = file.seek(0, os.SEEK_END)
    whole = chunks[-1].end >= min(end, mpeg.before_trailing_tags(file)) - 8
    yield from _span(file, audio.start, audio.start + audio.size if whole else end)


def _after_flac_blocks(file: BinaryIO, start: int) -> int:
    position = file.seek(start + 4)
    while len(header := file.read(4)) == 4 and any(header):
        position = file.seek(int.from_bytes(header[1:], "big"), os.SEEK_CUR)
        if header[0] & 0x80:
            break
    return position


def _packets(file: BinaryIO, start: int, demuxer: str, limit: int | None) -> Iterator[bytes]:
    import av

    from stemsep.audio.decode.container_reader import open_container

    try:
        with open_container(sniff.view(file, start), demuxer) as container:
            streams = {stream.index: hashlib.sha256() for stream in container.streams.audio}
            for packet in islice(container.demux(container.streams.audio), limit):
                streams[packet.stream.index].update(bytes(packet))
                yield b""  # lets the caller cancel
    except (av.FFmpegError, LookupError):
        # The decoder will name the damage. Here, any change to such a file is a change.
        yield from _span(file, 0, file.seek(0, os.SEEK_END))
    else:
        yield from (each.digest() for each in streams.values())


def _chunks(file: BinaryIO, tracks: list[list[tuple[int, int]]]) -> Iterator[bytes]:
    """What `_packets` gives, without the cost of a demuxer's call for each packet."""
    digests = [hashlib.sha256() for _ in tracks]
    chunks = ((*chunk, index) for index, track in enumerate(tracks) for chunk in track)
    for start, size, index in sorted(chunks):
        for piece in _span(file, start, start + size):
            digests[index].update(piece)
            yield b""
    yield from (each.digest() for each in digests)


def _span(file: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    position, size = file.seek(start), _FIRST_CHUNK
    while piece := file.read(max(0, min(size, stop - position))):
        position, size = position + len(piece), _CHUNK
        yield piece
