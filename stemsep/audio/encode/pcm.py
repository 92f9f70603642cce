"""WAV and AIFF output. The headers are the plain kinds, as hardware players refuse the others.

Not soundfile, which puts the time into float files, and calls a full disk a "System error".
"""

import struct
from collections.abc import Iterable
from typing import BinaryIO, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from stemsep.audio.containers import iff
from stemsep_models.model import Samples

SampleDepth = Literal["int16", "int24", "float32"]
_Number = TypeVar("_Number", np.int16, np.int32, np.float32)

SAMPLE_BYTES: dict[SampleDepth, int] = {"int16": 2, "int24": 3, "float32": 4}
_ROOM_FOR_TAGS = 32 << 20
WAV_LIMIT = 2**32 - _ROOM_FOR_TAGS
AIFF_LIMIT = 2**31 - _ROOM_FOR_TAGS  # AIFF's sizes are signed


def quantize(block: Samples, bits: int) -> NDArray[np.int16 | np.int32]:
    """Interleaved integers [n, 2], rounded to nearest and saturated. Full scale is 2^(bits-1)."""
    scale = 1 << (bits - 1)
    scaled = np.clip(block, -1.0, (scale - 1) / scale)
    scaled *= np.float32(scale)
    np.rint(scaled, out=scaled)
    return _interleave(scaled, np.int16) if bits == 16 else _interleave(scaled, np.int32)


def write_samples(
    file: BinaryIO, blocks: Iterable[Samples], depth: SampleDepth, order: iff.ByteOrder
) -> None:
    prefix = "<" if order == "little" else ">"
    for block in blocks:
        if depth == "float32":
            file.write(_interleave(block, np.float32).astype(f"{prefix}f4", copy=False).data)
        elif depth == "int16":
            file.write(quantize(block, 16).astype(f"{prefix}i2", copy=False).data)
        else:
            wide = quantize(block, 24).astype(f"{prefix}i4", copy=False).view(np.uint8)
            low_three = wide.reshape(-1, 4)[:, slice(0, 3) if order == "little" else slice(1, 4)]
            file.write(low_three.view("V3").tobytes())


def wav_header(depth: SampleDepth, rate: int, frames: int) -> bytes:
    is_float, step = depth == "float32", 2 * SAMPLE_BYTES[depth]
    data_size = frames * step
    fmt = struct.pack("<HHIIHH", 3 if is_float else 1, 2, rate, rate * step, step, 4 * step)
    body = iff.pack(b"fmt ", fmt + (b"\0\0" if is_float else b""))
    if is_float:
        body += iff.pack(b"fact", struct.pack("<I", min(frames, iff.UNKNOWN_SIZE)))
    size = 4 + len(body) + 8 + data_size
    if data_size <= WAV_LIMIT:
        form = struct.pack("<4sI4s", b"RIFF", size, b"WAVE")
        return form + body + struct.pack("<4sI", b"data", data_size)
    ds64 = iff.pack(b"ds64", struct.pack("<QQQI", size + 36, data_size, frames, 0))
    form = struct.pack("<4sI4s", b"RF64", iff.UNKNOWN_SIZE, b"WAVE")
    return form + ds64 + body + struct.pack("<4sI", b"data", iff.UNKNOWN_SIZE)


def aiff_header(depth: SampleDepth, rate: int, frames: int) -> bytes:
    exponent, data_size = rate.bit_length() - 1, frames * 2 * SAMPLE_BYTES[depth]
    common = struct.pack(">HIH", 2, frames, 8 * SAMPLE_BYTES[depth])
    common += struct.pack(">HQ", 16383 + exponent, rate << (63 - exponent))  # a float of 80 bits
    if depth == "float32":
        version = iff.pack(b"FVER", struct.pack(">I", 0xA2805140), "big")
        body = b"AIFC" + version + iff.pack(b"COMM", common + b"fl32\0\0", "big")
    else:
        body = b"AIFF" + iff.pack(b"COMM", common, "big")
    body += struct.pack(">4sIII", b"SSND", 8 + data_size, 0, 0)
    return struct.pack(">4sI", b"FORM", len(body) + data_size) + body


def _interleave(block: Samples, dtype: type[_Number]) -> NDArray[_Number]:
    if block.T.flags.c_contiguous:  # as the store's blocks are
        return block.T.astype(dtype, copy=False)
    frames = np.empty((block.shape[1], 2), dtype)
    frames[:, 0], frames[:, 1] = block  # several times as fast as copying the transpose
    return frames
