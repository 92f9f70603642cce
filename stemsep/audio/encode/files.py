"""Blocks of stereo float samples in, a WAV, AIFF, FLAC or MP3 file out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from stemsep.audio.encode import pcm
from stemsep.errors import BadInput
from stemsep.settings.options import Format
from stemsep_models.model import Samples


@dataclass(frozen=True)
class Encoding:
    format: Format
    depth: pcm.SampleDepth
    sample_rate: int  # of the blocks given
    mp3_bitrate: int = 320


def check_fits(path: Path, encoding: Encoding, frames: int) -> None:
    """Refuse audio that is too long for the format. `path` is only for the message."""
    size = frames * 2 * pcm.SAMPLE_BYTES[encoding.depth]
    if encoding.format == "aiff" and size > pcm.AIFF_LIMIT:
        raise BadInput(
            f"{path} would take {size / 2**30:.1f} GB, and an AIFF file ends at 2 GB; "
            "choose WAV or FLAC."
        )


def write_audio(path: Path, blocks: Iterable[Samples], encoding: Encoding, frames: int) -> None:
    """Write exactly `frames` frames, given as blocks [2, n]. The suffix of `path` is ignored."""
    check_fits(path, encoding, frames)
    blocks = counted(blocks, frames)
    depth, rate = encoding.depth, encoding.sample_rate
    with path.open("w+b") as file:
        if encoding.format == "wav":
            file.write(pcm.wav_header(depth, rate, frames))
            pcm.write_samples(file, blocks, depth, "little")
        elif encoding.format == "aiff":
            file.write(pcm.aiff_header(depth, rate, frames))
            pcm.write_samples(file, blocks, depth, "big")
        else:
            from stemsep.audio.encode import compress

            if encoding.format == "flac":
                compress.write_flac(file, blocks, rate, 16 if depth == "int16" else 24)
            else:
                compress.write_mp3(file, blocks, rate, encoding.mp3_bitrate)


def counted(blocks: Iterable[Samples], frames: int) -> Iterator[Samples]:
    """The blocks that are not empty. A header that lies about their total must not be written."""
    total = 0
    for block in blocks:
        total += block.shape[1]
        if block.size:
            yield block
    if total != frames:
        raise ValueError(f"Expected {frames} frames, but got {total}.")
