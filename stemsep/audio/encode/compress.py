"""FLAC and MP3 output, through FFmpeg's libraries."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream

from stemsep.audio.containers import mpeg
from stemsep.audio.encode.muxing import Muxer
from stemsep.audio.encode.pcm import quantize
from stemsep.engine.resample import resampled
from stemsep_models.model import Samples

_MPEG1_RATES = (32000, 44100, 48000)
_LOW_RATE_TOP_BITRATES = {8000: 64, 11025: 64, 12000: 64, 16000: 160, 22050: 160, 24000: 160}


def write_flac(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bits: int) -> None:
    with Muxer(file, "flac") as muxer:
        stream = muxer.container.add_stream("flac", rate=sample_rate, layout="stereo")
        assert isinstance(stream, AudioStream)
        stream.codec_context.format = av.AudioFormat("s16" if bits == 16 else "s32")
        frames = (integer_frame(block, bits) for block in blocks)
        muxer.mux(encoded(stream, frames))


def write_mp3(file: BinaryIO, blocks: Iterable[Samples], sample_rate: int, bitrate: int) -> None:
    rate, total = mp3_rate(sample_rate), 0

    def frames() -> Iterator[av.AudioFrame]:
        nonlocal total
        for block in resampled(blocks, sample_rate, rate):
            total += block.shape[1]
            yield float_frame(block)
        if total == 0:  # a clip of one or two samples can vanish in resampling
            total = 1
            yield float_frame(np.zeros((2, 1), np.float32))

    with Muxer(file, "mp3", id3v2_version="0") as muxer:
        stream = muxer.container.add_stream("libmp3lame", rate=rate, layout="stereo")
        assert isinstance(stream, AudioStream)
        stream.codec_context.format = av.AudioFormat("fltp")
        bitrate = min(bitrate, _LOW_RATE_TOP_BITRATES.get(rate, bitrate))
        stream.codec_context.bit_rate = 1000 * bitrate
        muxer.mux(encoded(stream, frames()))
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


def float_frame(block: Samples) -> av.AudioFrame:
    planes = np.ascontiguousarray(block, np.float32)
    return av.AudioFrame.from_ndarray(planes, format="fltp", layout="stereo")


def integer_frame(block: Samples, bits: int) -> av.AudioFrame:
    values = quantize(block, bits).reshape(1, -1)
    if bits == 16:
        return av.AudioFrame.from_ndarray(values.astype(np.int16), format="s16", layout="stereo")
    return av.AudioFrame.from_ndarray(values << (32 - bits), format="s32", layout="stereo")


def encoded(
    stream: AudioStream, frames: Iterable[av.AudioFrame]
) -> Iterator[av.Packet[AudioStream]]:
    rate, position = stream.codec_context.sample_rate, 0
    for frame in frames:
        frame.sample_rate, frame.time_base = rate, Fraction(1, rate)
        frame.pts = position
        position += frame.samples
        yield from stream.encode(frame)
    yield from stream.encode(None)
