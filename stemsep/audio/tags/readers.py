"""Reading the allowed tags from every source format."""

import base64
import io
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import mutagen
from mutagen import apev2, asf, flac, id3, mp4

from stemsep.audio.containers import iff, sniff
from stemsep.audio.tags.fields import MAX_COVER_BYTES, MAX_TEXT, NAMES, Cover, Tags

_FRONT_COVER = 3
_MAX_CHUNK = 1 << 28
_IMAGES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PNG": "image/png", b"GIF8": "image/gif"}
_AIFF_TEXT = {b"NAME": "INAM", b"AUTH": "IART", b"ANNO": "ICMT"}
# What damaged tags raise. mutagen lets a few of Python's own errors through.
_DAMAGED = (mutagen.MutagenError, OSError, ValueError, LookupError, EOFError, struct.error)


@dataclass
class _Found:
    """One block of tags."""

    scheme: str  # a field of `Names`
    texts: list[tuple[str, str]] = field(default_factory=list)
    pictures: list[tuple[int, bytes]] = field(default_factory=list)  # with ID3's picture type


def read(path: Path) -> Tags:
    """Where a file has several blocks of tags, the first that has a field wins."""
    blocks: list[_Found] = []
    try:
        if not path.is_file():
            return Tags()
        with path.open("rb") as file:
            demuxer, _ = sniff.container(file)
            for reader in _READERS.get(demuxer, (_ffmpeg,)):
                file.seek(0)
                try:
                    blocks.extend(reader(file))
                except _DAMAGED:
                    continue
    except OSError:
        return Tags()
    texts: dict[str, Any] = dict.fromkeys(NAMES)
    for block in reversed(blocks):
        texts |= _texts(block)
    track, _, total = (texts.pop("track") or "").partition("/")
    numbers: dict[str, Any] = {
        "bpm": _bpm(texts.pop("bpm")),
        "track": _count(track),
        "track_total": _count(texts.pop("track_total")) or _count(total),
    }
    return Tags(**texts | numbers, cover=_best_cover(blocks))


def _texts(block: _Found) -> dict[str, str]:
    """By field. Of a field's names in this scheme, the first that has a value wins."""
    values: dict[str, list[str]] = {}
    for key, text in block.texts:
        values.setdefault(key.upper(), []).append(text)
    texts: dict[str, str] = {}
    for key, name in _fields(block.scheme):
        if key not in values or name in texts:
            continue
        if distinct := list(dict.fromkeys(filter(None, map(_clean, values[key])))):
            single = name in ("bpm", "key", "year", "track", "track_total", "isrc")
            texts[name] = ", ".join(distinct[:1] if single else distinct)[:MAX_TEXT]
    return texts


@cache
def _fields(scheme: str) -> list[tuple[str, str]]:
    """Each of a scheme's keys in upper case, with its field."""
    keys = {name: getattr(names, scheme).upper().split("|") for name, names in NAMES.items()}
    return [(key, name) for name in keys for key in keys[name] if key]


def _clean(text: str) -> str:
    return ", ".join(filter(None, text.split("\0"))).strip("\ufeff \t\r\n")


def _bpm(text: str | None) -> float | None:
    match = re.match(r"[0-9]{1,3}([.,][0-9]+)?(?![0-9])", text or "")
    return (float(match[0].replace(",", ".")) or None) if match else None


def _count(text: str | None) -> int | None:
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*", text or "")
    return (int(match[1]) or None) if match else None


def _best_cover(blocks: list[_Found]) -> Cover | None:
    """The front cover, or else the first picture. Tags often state the wrong MIME type."""
    pictures = [picture for block in blocks for picture in block.pictures]
    for _, data in sorted(pictures, key=lambda picture: picture[0] != _FRONT_COVER):
        for magic, mime in _IMAGES.items():
            if data.startswith(magic) and len(data) <= MAX_COVER_BYTES:
                return Cover(data, mime)
    return None


def _id3(file: BinaryIO) -> Iterator[_Found]:
    found = _Found("id3")
    frame: Any
    for frame in id3.ID3(file).values():
        name = frame.FrameID
        if name == "APIC":
            found.pictures.append((int(frame.type), frame.data))
        elif name == "TCON":
            found.texts += [(name, genre) for genre in frame.genres]
        elif name.startswith("T") or name in ("COMM", "GRP1"):
            if getattr(frame, "desc", ""):  # such as iTunes's gapless and loudness comments
                name = f"{name}:{frame.desc}"
            found.texts += [(name, str(text)) for text in getattr(frame, "text", ())]
    yield found


def _id3_chunks(file: BinaryIO) -> Iterator[_Found]:
    for chunk in list(iff.chunks(file)):
        if chunk.name.lower() == b"id3 ":
            file.seek(chunk.start)
            yield from _id3(io.BytesIO(file.read(min(chunk.size, _MAX_CHUNK))))


def _text_chunks(file: BinaryIO) -> Iterator[_Found]:
    found = _Found("riff")
    for chunk in list(iff.chunks(file)):
        if chunk.name != b"LIST" and chunk.name not in _AIFF_TEXT:
            continue
        file.seek(chunk.start)
        data = file.read(min(chunk.size, 1 << 20))
        if chunk.name in _AIFF_TEXT:
            found.texts.append((_AIFF_TEXT[chunk.name], _legacy_text(data)))
        position = 4 if data.startswith(b"INFO") else len(data)
        while position + 8 <= len(data):
            name, size = struct.unpack_from("<4sI", data, position)
            position += 8 + size
            found.texts.append(
                (name.decode("latin-1"), _legacy_text(data[position - size : position]))
            )
            position += data[position : position + 1] == b"\0"
    yield found


def _legacy_text(data: bytes) -> str:
    """These chunks state no encoding. Windows writes its own, and everything else UTF-8."""
    data = data.partition(b"\0")[0]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _vorbis(file: BinaryIO) -> Iterator[_Found]:
    from mutagen import oggflac, oggopus, oggspeex, oggtheora, oggvorbis

    kinds = [flac.FLAC, oggvorbis.OggVorbis, oggopus.OggOpus, oggflac.OggFLAC]
    kinds += [oggspeex.OggSpeex, oggtheora.OggTheora]
    is_ogg = file.read(4) == b"OggS"
    file.seek(0)
    audio: Any = mutagen.File(file, options=kinds[1:]) if is_ogg else flac.FLAC(file)
    if audio is None:
        return
    found = _Found("vorbis", list(audio.tags or ()))
    found.pictures += [(picture.type, picture.data) for picture in getattr(audio, "pictures", ())]
    yield found  # first, so that a damaged picture costs only itself
    for name, text in found.texts:
        if name.upper() == "METADATA_BLOCK_PICTURE":
            picture = flac.Picture(base64.b64decode(text))
            found.pictures.append((picture.type, picture.data))


def _mp4(file: BinaryIO) -> Iterator[_Found]:
    found = _Found("mp4")
    items: Any = mp4.MP4(file).tags or {}
    for name, values in items.items():
        for value in values if isinstance(values, list) else ():
            if name == "covr":
                found.pictures.append((_FRONT_COVER, bytes(value)))
            elif name == "trkn":
                found.texts.append((name, f"{value[0]}/{value[1]}"))
            elif isinstance(value, bytes):
                found.texts.append((name, value.decode(errors="replace")))
            elif value:
                found.texts.append((name, str(value)))
    yield found


def _asf(file: BinaryIO) -> Iterator[_Found]:
    found = _Found("asf")
    items: Any = asf.ASF(file).tags
    for name, attribute in items:
        value = attribute.value
        if name == "WM/Picture":  # a type, a size, two strings, and then the image
            size = int.from_bytes(value[1:5], "little")
            found.pictures.append((value[0], value[-size:]))
        elif not isinstance(value, bytes):
            found.texts.append((name, str(value)))
    yield found


def _ape(file: BinaryIO) -> Iterator[_Found]:
    found = _Found("vorbis")
    for name, value in apev2.APEv2(file).items():
        if value.kind == apev2.TEXT:
            found.texts.append((name, str(value)))
        elif name.lower().startswith("cover art") and value.kind == apev2.BINARY:
            kind = _FRONT_COVER if "front" in name.lower() else 0
            found.pictures.append((kind, value.value.partition(b"\0")[2]))
    yield found


def _ffmpeg(file: BinaryIO) -> Iterator[_Found]:
    """For the containers that mutagen does not know."""
    import av
    from av.stream import Disposition

    from stemsep.audio.decode.container_reader import open_container

    demuxer, start = sniff.container(file)
    try:
        with open_container(sniff.view(file, start), demuxer) as container:
            found = _Found("vorbis")
            for name, text in container.metadata.items():
                found.texts.append((name, _legacy_text(text.encode(errors="surrogateescape"))))
            covers = [s for s in container.streams if Disposition.attached_pic in s.disposition]
            packets: Iterable[av.Packet[Any]] = container.demux(covers) if covers else ()
            found.pictures += [
                (0, bytes(packet)) for _, packet in zip(covers, packets, strict=False)
            ]
    except av.FFmpegError:
        return
    yield found


_IFF = (_id3_chunks, _text_chunks, _id3)
_READERS: dict[str | None, tuple[Callable[[BinaryIO], Iterator[_Found]], ...]] = {
    None: (_id3, _ape),
    "wav": _IFF,
    "aiff": _IFF,
    "flac": (_vorbis, _id3),
    "ogg": (_vorbis,),
    "mov": (_mp4,),
    "asf": (_asf,),
}
_READERS.update(dict.fromkeys(("aac", "ac3", "eac3", "dts", "ape", "wv", "tta"), (_id3, _ape)))
