"""How much later an MP3's audio starts in Traktor than in a gapless decoder such as ours."""

from pathlib import Path

from stemsep.audio.containers import mpeg, sniff
from stemsep.audio.decode.mpeg_reader import MpegReader


def mp3_offset(path: Path) -> float | None:
    """In milliseconds, or None if the file is no MP3.

    Traktor plays all that we skip: the header frame, and the encoder's and decoder's delay.
    """
    with path.open("rb") as file:
        demuxer, start = sniff.container(file)
        first = None if demuxer else sniff.first_mpeg_frame(file, start, path.stat().st_size)
        if first is None:
            return None
        file.seek(first)
        data = file.read(2048)
        frame = mpeg.parse_frame(data[:4])
        assert frame is not None
        header = frame.samples if mpeg.parse_info(data[: frame.size]) else 0
        return 1000 * (header + MpegReader(file, first).delay) / frame.sample_rate
