"""Encodes AAC at a constant rate, in slices that any number of cores can work on at once.

A packet depends on its neighbour only through the half of the window that they share. Slices
overlap, and are joined at a packet for which both encoders chose the same windows, so a join is an
ordinary step from one packet to the next. The slices are fixed, so the bytes do not depend on the
number of cores.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 44100
BITRATE = 320_000
PACKET = 1024  # frames
PRIMING = PACKET  # frames that are decoded before the first sample
PACKET_BYTES = BITRATE / 8 * PACKET / SAMPLE_RATE
SLICE = 640 * PACKET
SHARED = 32 * PACKET  # a slice is encoded with so much of the one before
MAX_OVERSHOOT = 1.6  # 4 dB; hard-clipped music was measured at 3 dB

_OVERLAP = SHARED // PACKET
_JOINS = range(26, 30)  # of those: the later encoder has settled, and the earlier one sees no end
_STEP = 4 * PACKET  # between two corrections of the rate
# FFmpeg's control of the rate encodes each packet of a quiet stem six times, to no avail. In its
# strict mode ("bt") it aims at `bit_rate * quality / 120`, and tries again only if a packet exceeds
# `bit_rate`, which then adds much noise. So it gets a `bit_rate` that no packet reaches, and a
# low quality, and we steer the rate.
_QUALITY = 60
_LOWEST_AIM, _HIGHEST_AIM = 0.9, 1.5  # times BITRATE; within these, no packet is tried again
_MOST_CREDIT = 20  # after a quiet passage, the aim stays at its highest for up to a second
# Noise substitution and intensity stereo change the waveform, so stems would not add up.
_OPTIONS = {
    "b": str(BITRATE),
    "bt": "0",
    "global_quality": str(_QUALITY),
    "flags": "+bitexact",
    "aac_coder": "fast",
    "aac_is": "0",
    "aac_pns": "0",
    "aac_tns": "0",
}
_LOW_COMPLEXITY_STEREO = b"\x12\x10"  # the decoder's configuration, at 44.1 kHz


@dataclass(frozen=True)
class Slice:
    """A stretch of one stream, which begins with the end of the slice before it."""

    packets: list[bytes]
    peaks: list[float]  # of each packet after decoding, or 0 if it is too quiet to clip


def slices(frames: int) -> list[tuple[int, int]]:
    """The start and stop of each slice of a stream."""
    starts = range(0, frames, SLICE)
    return [(max(start - SHARED, 0), min(start + SLICE, frames)) for start in starts]


def encode_slice(samples: NDArray[np.float32]) -> Slice:
    samples = np.ascontiguousarray(samples)
    packets = _encode(samples)
    levels = np.maximum.reduceat(np.abs(samples), range(0, samples.shape[1], PACKET), axis=1)
    # The first packet decodes to the priming.
    may_clip = [False, *(levels.max(axis=0) * MAX_OVERSHOOT > 1)]
    return Slice(packets, _peaks(packets, may_clip))


class Joiner:
    """Makes one stream of its slices, and keeps it at the bitrate."""

    def __init__(self) -> None:
        self.peak = 0.0  # after decoding; exact if it is above 1
        self._held = Slice([], [])  # what the next slice overlaps
        self._unspent = 0.0  # bytes by which the stream is below the bitrate so far

    def add(self, slice: Slice) -> list[bytes]:
        """The packets that are now final."""
        packets, peaks, held = slice.packets, slice.peaks, self._held
        if held.packets:
            at = join(held.packets, packets)
            packets = held.packets[:at] + packets[at:]
            _, joint = _peaks(packets[at - 1 : at + 1], [False, True])
            peaks = [*held.peaks[:at], joint, *peaks[at + 1 :]]
        final = -_OVERLAP - 1  # the last packet only fades out
        self._held = Slice(packets[final:], peaks[final:])
        return self._final(packets[:final], peaks[:final])

    def finish(self) -> list[bytes]:
        return self._final(self._held.packets, self._held.peaks)

    def _final(self, packets: list[bytes], peaks: list[float]) -> list[bytes]:
        self.peak = max([self.peak, *peaks])
        return list(map(self._filled, packets))

    def _filled(self, packet: bytes) -> bytes:
        """Pad a packet to the bitrate with fill elements, which decoders skip."""
        self._unspent += PACKET_BYTES - len(packet)
        if (count := int(self._unspent - 15) // 8) < 14:  # bytes in each of eight elements
            return packet
        size, bits = 15 + 8 * count, int.from_bytes(packet[-2:])
        end = (bits & -bits).bit_length() + 2  # the bits of the END element, and zeros after it
        bits = (bits >> end << 8 * size | _fill_elements(count)) << end | bits & (1 << end) - 1
        self._unspent -= size
        return packet[:-2] + bits.to_bytes(2 + size)


@cache
def _fill_elements(count: int) -> int:
    element = (0b110_1111 << 8 | count - 14) << 8 * count
    return sum(element << (15 + 8 * count) * place for place in range(8))


def _encode(samples: NDArray[np.float32]) -> list[bytes]:
    encoder = av.CodecContext.create("aac", "w")
    encoder.sample_rate, encoder.layout, encoder.format = SAMPLE_RATE, "stereo", "fltp"
    encoder.time_base, encoder.thread_count = Fraction(1, SAMPLE_RATE), 1
    encoder.options = dict(_OPTIONS)
    encoder.open()  # its model of hearing keeps to this bitrate
    aim, packets = 1.3, []  # it counts bits before it codes mid and side, so it spends less
    for start in range(0, samples.shape[1], _STEP):
        encoder.bit_rate = round(min(aim, _HIGHEST_AIM) * BITRATE * 120 / _QUALITY)
        frame = av.AudioFrame.from_ndarray(samples[:, start : start + _STEP].copy(), "fltp")
        frame.sample_rate, frame.pts = SAMPLE_RATE, start
        for packet in encoder.encode(frame):
            packets.append(bytes(packet))
            shortfall = PACKET_BYTES / packet.size
            aim *= shortfall ** (2.5 if shortfall > 1.5 else 0.25)
            aim = min(max(aim, _LOWEST_AIM), _MOST_CREDIT)
    return packets + list(map(bytes, encoder.encode(None)))


def join(earlier: list[bytes], later: list[bytes]) -> int:
    """Where the later of two codings of the same samples takes over: after equal windows.

    The windows depend only on the samples nearby, so they all but always are. If the channels
    differ in theirs, a header shows only the first one's, so common windows are preferred.
    """

    def windows(packet: bytes) -> tuple[int, int]:
        are_common = packet[0] & 1
        return are_common, packet[1 if are_common else 2] >> 4

    def agreement(place: int) -> tuple[bool, int]:
        return windows(earlier[place]) == windows(later[place]), windows(later[place])[0]

    return max(_JOINS, key=agreement) + 1


def _peaks(packets: list[bytes], wanted: list[bool]) -> list[float]:
    """Decode the wanted packets, and the one before each, without which it comes out wrong."""
    decoder = av.CodecContext.create("aac", "r")
    decoder.extradata, decoder.thread_count = _LOW_COMPLEXITY_STEREO, 1
    peaks = []
    for packet, is_wanted, is_next in zip(packets, wanted, [*wanted[1:], False], strict=True):
        frames = decoder.decode(av.Packet(packet)) if is_wanted or is_next else []
        peaks.append(float(np.abs(frames[0].to_ndarray()).max()) if is_wanted else 0.0)
    return peaks
