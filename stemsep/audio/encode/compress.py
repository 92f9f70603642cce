"""FLAC and MP3 output, through FFmpeg's libraries."""

from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO

import numpy as np

from stemsep.audio.containers import mpeg
from stemsep.audio.encode.muxing import Encoder, Muxer
from stemsep.engine.resample import resampled
from stemsep_models.model import Samples

_MPEG1_RATES = (32000, 44100, 48000)
_LOW_RATE_TOP_BITRATES = {8000: 64, 11025: 64, 12000: 64, 16000: 160, 22050: 160, 24000: 160}


def write_flac(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bits: int) -> None:
    with Muxer(file, "flac") as muxer:
        encoder = Encoder(muxer, "flac", sample_rate, bits)
        for block in chain(blocks, [None]):
            muxer.mux(encoder.encode(block))


def write_mp3(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bitrate: int) -> None:
    rate, total = mp3_rate(sample_rate), 0
    bitrate = min(bitrate, _LOW_RATE_TOP_BITRATES.get(rate, bitrate))
    with Muxer(file, "mp3", id3v2_version="0") as muxer:
        encoder = Encoder(muxer, "libmp3lame", rate, b=f"{bitrate}k")
        for block in resampled(blocks, sample_rate, rate):
            total += block.shape[1]
            muxer.mux(encoder.encode(block))
        if total == 0:  # a clip of one or two samples can vanish in resampling
            muxer.mux(encoder.encode(np.zeros((2, total := 1), np.float32)))
        muxer.mux(encoder.encode(None))
    # FFmpeg records the padding of the last frame only, though it may begin in the one before.
    file.seek(0)
    header = mpeg.with_length(file.read(2048), total)
    file.seek(0)
    file.write(header)


def mp3_rate(sample_rate: int) -> int:
    """The rate itself if MP3 has it; else one that divides it, the next one up, or the highest."""
    rates = (*_LOW_RATE_TOP_BITRATES, *_MPEG1_RATES)
    if sample_rate > max(rates):
        return 44100 if sample_rate % 44100 == 0 else 48000
    return min(rate for rate in rates if rate >= sample_rate)
