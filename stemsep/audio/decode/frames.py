"""FFmpeg's small frames, in any sample format and layout, as stereo float blocks."""

from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np

from stemsep.audio.blocks import BLOCK_FRAMES
from stemsep.audio.decode.downmix import to_stereo
from stemsep.audio.decode.reader import Damage
from stemsep_models.model import Samples

_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


def gathered(pieces: Iterable[av.AudioFrame | Damage]) -> Iterator[tuple[int, Samples] | Damage]:
    """Join frames of one kind into blocks, each with its rate. One conversion then serves many."""
    fifo, kind = av.AudioFifo(), None
    for piece in pieces:
        if isinstance(piece, Damage):
            yield from _drain(fifo)
            yield piece
            continue
        new_kind = piece.sample_rate, piece.format.name, piece.layout
        if new_kind != kind:
            yield from _drain(fifo)
            fifo, kind = av.AudioFifo(), new_kind
        piece.pts = None  # or the queue insists on timestamps without gaps
        fifo.write(piece)
        if fifo.samples >= BLOCK_FRAMES:
            yield from _drain(fifo)
    yield from _drain(fifo)


def to_block(frame: av.AudioFrame) -> Samples:
    dtype = np.dtype(_DTYPES[frame.format.packed.name])
    channels = frame.layout.nb_channels
    samples = np.empty((channels, frame.samples), np.float32)
    planes: Any = frame.planes  # they are buffers, which their stubs do not say
    with np.errstate(over="ignore", invalid="ignore"):  # the caller reports such samples
        if frame.format.is_planar:
            for channel, plane in zip(samples, planes, strict=True):
                channel[:] = np.frombuffer(plane, dtype, frame.samples)
        else:
            samples[:] = np.frombuffer(planes[0], dtype, samples.size).reshape(-1, channels).T
    if dtype.kind == "u":
        samples -= 128
    if dtype.kind != "f":
        samples *= np.float32(2.0 ** (1 - 8 * dtype.itemsize))
    return to_stereo(samples, [channel.name for channel in frame.layout.channels])


def _drain(fifo: av.AudioFifo) -> Iterator[tuple[int, Samples]]:
    if (frame := fifo.read()) is not None:
        yield frame.sample_rate, to_block(frame)
