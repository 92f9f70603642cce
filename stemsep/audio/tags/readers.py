"""The names and values in each format's tags, as they were typed."""

import base64
import io
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import mutagen
from mutagen import apev2, asf, flac, id3, mp4, oggflac, oggopus, oggspeex, oggtheora, oggvorbis

from stemsep.audio.containers import iff, sniff
from stemsep.audio.unreadable import Unreadable, open_file
from stemsep.system.text import decode_text

FRONT_COVER = 3
Item = tuple[str, str] | tuple[int, bytes]  # a name and its text, or ID3's type and a picture

_AIFF_TEXT = {b"NAME": "INAM", b"AUTH": "IART", b"ANNO": "ICMT"}
# mutagen would empty a date that is not in ISO form.
_FRAMES = id3.Frames | id3.Frames_2_2 | {"TDRC": type("TDRC", (id3.TextFrame,), {})}
_WITH_VORBIS_TAGS = (
    flac.FLAC,
    oggvorbis.OggVorbis,
    oggopus.OggOpus,
    oggflac.OggFLAC,
    oggspeex.OggSpeex,
    oggtheora.OggTheora,
)
# What damaged tags raise. mutagen lets a few of Python's own errors through.
_DAMAGED = (mutagen.MutagenError, OSError, ValueError, LookupError, EOFError, struct.error)


def blocks(path: Path, lose: Callable[[str], None]) -> list[list[Item]]:
    """Each block of tags in the file, the most trusted first."""
    found: list[list[Item]] = []
    with suppress(OSError, Unreadable), open_file(path) as file:
        for reader in _READERS.get(sniff.container(file)[0], (_ffmpeg,)):
            file.seek(0)
            found.append([])
            try:
                with suppress(id3.ID3NoHeaderError, apev2.APENoHeaderError):
                    found[-1].extend(reader(file))  # what came before any damage is kept
            except _DAMAGED:
                lose("damaged tags, so its stems may lack some")
    return found


def itunes_gapless(file: BinaryIO) -> str:
    """The text of iTunSMPB in the file's ID3 tag, if it has one."""
    file.seek(0)
    with suppress(*_DAMAGED):
        return next((str(text) for name, text in _id3(file) if "iTunSMPB" in str(name)), "")
    return ""


def _id3(file: BinaryIO) -> Iterator[Item]:
    tags: Any = id3.ID3(file, known_frames=_FRAMES, translate=False, load_v1=False)
    years = tags.getall("TYER")
    tags.update_to_v24()  # joins the year and the day, or drops a year that is no number
    frame: Any
    for frame in (*tags.values(), *years):
        name = frame.FrameID
        if name == "APIC":
            yield int(frame.type), frame.data
        elif name == "POPM":
            yield name, str(frame.rating or "")
        elif name.startswith("T") or name in ("COMM", "GRP1"):
            if getattr(frame, "desc", ""):  # such as iTunes's gapless and loudness comments
                name = f"{name}:{frame.desc}"
            yield from ((name, str(text)) for text in getattr(frame, "text", ()))


def _id3v1(file: BinaryIO) -> Iterator[Item]:
    file.seek(max(0, file.seek(0, io.SEEK_END) - 128))
    if (tail := file.read()).startswith(b"TAG"):
        for name, frame in (id3.ParseID3v1(tail) or {}).items():
            yield name, str(frame.genres[0] if name == "TCON" and frame.genres else frame)


def _id3_chunks(file: BinaryIO) -> Iterator[Item]:
    for chunk in list(iff.chunks(file)):
        if chunk.name.lower() == b"id3 ":
            yield from _id3(sniff.view(file, chunk.start))


def _dsf(file: BinaryIO) -> Iterator[Item]:
    return _id3(sniff.view(file, int.from_bytes(file.read(28)[20:], "little")))


def _text_chunks(file: BinaryIO) -> Iterator[Item]:
    for chunk in list(iff.chunks(file)):
        if chunk.name != b"LIST" and chunk.name not in _AIFF_TEXT:
            continue
        file.seek(chunk.start)
        data = file.read(min(chunk.size, 1 << 20))
        if chunk.name in _AIFF_TEXT:
            yield _AIFF_TEXT[chunk.name], decode_text(data.partition(b"\0")[0])
        position = 4 if data.startswith(b"INFO") else len(data)
        while position + 8 <= len(data):
            name, size = struct.unpack_from("<4sI", data, position)
            position += 8 + size
            text = data[position - size : position].partition(b"\0")[0]
            yield name.decode("latin-1"), decode_text(text)
            position += data[position : position + 1] == b"\0"


def _vorbis(file: BinaryIO) -> Iterator[Item]:
    # Without its name and any ID3 tag, which would mislead mutagen.
    audio: Any = mutagen.File(sniff.view(file, sniff.container(file)[1]), _WITH_VORBIS_TAGS)
    yield from (texts := getattr(audio, "tags", None) or ())
    yield from ((picture.type, picture.data) for picture in getattr(audio, "pictures", ()))
    for name, text in texts:
        if name.upper() == "METADATA_BLOCK_PICTURE":
            picture = flac.Picture(base64.b64decode(text))
            yield picture.type, picture.data
        elif name.upper() == "COVERART":
            yield 0, base64.b64decode(text)


def _mp4(file: BinaryIO) -> Iterator[Item]:
    items: Any = mp4.MP4(file).tags or {}
    for name, values in items.items():
        for value in filter(None, values if isinstance(values, list) else ()):
            if name == "covr":
                yield FRONT_COVER, bytes(value)
            elif name == "trkn":
                yield name, f"{value[0]}/{value[1]}"
            else:
                yield name, decode_text(value) if isinstance(value, bytes) else str(value)


def _asf(file: BinaryIO) -> Iterator[Item]:
    items: Any = asf.ASF(file).tags
    for name, attribute in items:
        value = attribute.value
        if name == "WM/Picture":  # a type, a size, two strings, and then the image
            yield value[0], value[-int.from_bytes(value[1:5], "little") :]
        elif not isinstance(value, bytes):
            yield name, str(value)


def _ape(file: BinaryIO) -> Iterator[Item]:
    for name, value in apev2.APEv2(file).items():
        if value.kind == apev2.TEXT:
            yield name, str(value)
        elif name.lower().startswith("cover art") and value.kind == apev2.BINARY:
            yield FRONT_COVER if "front" in name.lower() else 0, value.value.partition(b"\0")[2]


def _ffmpeg(file: BinaryIO) -> Iterator[Item]:
    """For the containers that mutagen does not know."""
    import av
    from av.stream import Disposition

    from stemsep.audio.decode.container_reader import open_container

    demuxer, start = sniff.container(file)
    with suppress(av.FFmpegError), open_container(sniff.view(file, start), demuxer) as container:
        for name, text in container.metadata.items():
            yield name, decode_text(text.encode(errors="surrogateescape"))
        covers = [s for s in container.streams if Disposition.attached_pic in s.disposition]
        for _, packet in zip(covers, container.demux(covers), strict=False):
            yield 0, bytes(packet)


_BARE = (None, "aac", "ac3", "eac3", "dts", "ape", "wv", "tta", "tak", "mpc", "mpc8", "shn")
_READERS: dict[str | None, tuple[Callable[[BinaryIO], Iterator[Item]], ...]] = {
    **dict.fromkeys(_BARE, (_id3, _id3v1, _ape)),
    **dict.fromkeys(("wav", "aiff"), (_id3_chunks, _text_chunks, _id3, _id3v1)),
    "flac": (_vorbis, _id3, _id3v1),
    "ogg": (_vorbis,),
    "mov": (_mp4,),
    "asf": (_asf,),
    "dsf": (_dsf,),
}
