"""Finds the audio that a demuxer dropped in silence, by the hole it leaves in the timestamps."""

import av
from av.audio.stream import AudioStream

_MAX_GAP_SECONDS = 600  # a longer jump is a new clock, not lost audio


class Clock:
    def __init__(self, stream: AudioStream, demuxer: str) -> None:
        self._rate = rate = stream.codec_context.sample_rate
        self._scale = float((stream.time_base or 0) * rate)
        # How far the timestamps of healthy files stray. Those of recorded video also drift.
        strays = {"flac": 0, "ogg": max(1100, rate // 30), "matroska": rate // 20}
        self._tolerance = strays.get(demuxer, rate // 2)
        self._drifts = demuxer not in ("flac", "ogg")
        self._expected: float | None = 0 if demuxer == "flac" else None

    def frames(self, ticks: int) -> int:
        return max(0, min(round(ticks * self._scale), _MAX_GAP_SECONDS * self._rate))

    def gap_before(self, frame: av.AudioFrame, unread: int) -> int:
        """The frames lost before `frame`, given that packets of `unread` frames failed."""
        gap = unread
        if frame.pts is not None:
            now = frame.pts * self._scale
            jump = 0 if self._expected is None else now - self._expected - unread
            jumped = abs(jump) > self._tolerance
            if jumped and -unread <= jump <= _MAX_GAP_SECONDS * self._rate:
                gap += round(jump)
            if jumped or self._drifts or self._expected is None:
                self._expected = now - gap
        if self._expected is not None:
            self._expected += gap + frame.samples * self._rate / frame.sample_rate
        return gap
