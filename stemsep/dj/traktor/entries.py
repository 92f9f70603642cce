"""A track's entry in a collection, and the copy of it that describes its Stem file."""

import math
from copy import deepcopy
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from stemsep.audio.stem_file.metadata import StemLabel, stem_json
from stemsep.audio.tags import Tags
from stemsep.dj import keys
from stemsep.dj.traktor.locations import SEPARATOR, Location

_CHILD_ORDER = (
    *("LOCATION", "ALBUM", "MODIFICATION_INFO", "INFO", "TEMPO", "LOUDNESS", "MUSICAL_KEY"),
    *("LOOPINFO", "CUE_V2", "STEMS"),
)
_CUE, _GRID = "0", "4"
_LINKED_STEMS = 64  # a flag: Traktor keeps stems of its own for this track


@dataclass(frozen=True, kw_only=True)
class StemFacts:
    """What an entry says about a Stem file."""

    location: Location
    volume_id: str | None = None
    size: int  # bytes
    seconds: float
    bitrate: int  # bit/s, of one track
    labels: tuple[StemLabel, ...]
    tags: Tags
    gain: float = 1.0  # by which it is quieter than the original
    offset: float = 0.0  # milliseconds by which its audio starts earlier than the original's


def entry_tags(entry: Element) -> Tags:
    """What Traktor knows about a track. It need not be in the file."""
    info, album = _attributes(entry, "INFO"), _attributes(entry, "ALBUM")
    number = _attributes(entry, "MUSICAL_KEY").get("VALUE", "")
    known = number.isdecimal() and int(number) < len(keys.NAMES)
    return Tags(
        title=entry.get("TITLE") or None,
        artist=entry.get("ARTIST") or None,
        album=album.get("TITLE") or None,
        genre=info.get("GENRE") or None,
        comment=info.get("COMMENT") or None,
        label=info.get("LABEL") or None,
        remixer=info.get("REMIXER") or None,
        catalog_number=info.get("CATALOG_NO") or None,
        bpm=_tempo(entry.find("TEMPO")),
        key=keys.NAMES[int(number)] if known else info.get("KEY") or None,
    )


def stem_entry(original: Element, stem: StemFacts) -> Element:
    """Everything stays, except what describes the file. Raises ValueError for a bad number.

    AUDIO_ID stays too: without it, Traktor analyses the track again and replaces its grid.
    """
    entry = deepcopy(original)
    _set_location(_child(entry, "LOCATION"), stem)
    info = _child(entry, "INFO")
    info.set("BITRATE", str(stem.bitrate))
    info.set("PLAYTIME", str(math.ceil(stem.seconds)))
    info.set("PLAYTIME_FLOAT", f"{stem.seconds:.6f}")
    info.set("FILESIZE", str(round(stem.size / 1024)))
    if flags := info.get("FLAGS"):
        info.set("FLAGS", str(int(flags) & ~_LINKED_STEMS))
    _child(entry, "STEMS").set("STEMS", stem_json(stem.labels))
    _fill_gaps(entry, stem.tags)
    if stem.gain != 1:
        _raise_autogain(entry, -20 * math.log10(stem.gain))
    if stem.offset:
        _shift_cues(entry, stem.offset)
    return entry


def _set_location(place: Element, stem: StemFacts) -> None:
    *folders, name = stem.location.parts
    place.set("DIR", SEPARATOR.join(("", *folders, "")))
    place.set("FILE", name)
    place.set("VOLUME", stem.location.volume)
    place.attrib.pop("VOLUMEID", None)
    if stem.volume_id:
        place.set("VOLUMEID", stem.volume_id)


def _fill_gaps(entry: Element, tags: Tags) -> None:
    known = entry_tags(entry)
    for name, value in (("TITLE", tags.title), ("ARTIST", tags.artist)):
        if value and not entry.get(name):
            entry.set(name, value)
    if tags.bpm and not known.bpm:
        _child(entry, "TEMPO").attrib.update(BPM=f"{tags.bpm:.6f}", BPM_QUALITY="100.000000")
    if tags.key and not known.key:
        _child(entry, "INFO").set("KEY", tags.key)
        if (number := keys.key_number(tags.key)) is not None:
            _child(entry, "MUSICAL_KEY").set("VALUE", str(number))


def _raise_autogain(entry: Element, decibels: float) -> None:
    """These values say how far a track may be turned up, so a quieter one has higher ones."""
    loudness = _attributes(entry, "LOUDNESS")
    for name in loudness.keys() & {"PEAK_DB", "PERCEIVED_DB", "ANALYZED_DB"}:
        loudness[name] = f"{_number(loudness[name]) + decibels:.6f}"


def _shift_cues(entry: Element, offset: float) -> None:
    cues = entry.findall("CUE_V2")
    starts = {cue: _number(cue.get("START", "0")) - offset for cue in cues}
    grids = [start for cue, start in starts.items() if cue.get("TYPE") == _GRID]
    for cue, start in starts.items():
        tempo = _tempo(cue.find("GRID")) or _tempo(entry.find("TEMPO"))
        if start < 0 and cue.get("TYPE") == _GRID and tempo:
            _split_off_hot_cue(entry, cue)
            # A whole bar keeps the downbeat, unless the next marker is nearer than that.
            beat = 60_000 / tempo
            start %= beat if any(start < other <= 4 * beat for other in grids) else 4 * beat
        cue.set("START", f"{max(start, 0):.6f}")


def _split_off_hot_cue(entry: Element, grid: Element) -> None:
    """A grid marker can be a hot cue too, which must stay on its beat when the marker moves."""
    if grid.get("HOTCUE", "-1") != "-1":
        cue = Element("CUE_V2", grid.attrib | {"TYPE": _CUE, "START": "0.000000"})
        entry.insert(list(entry).index(grid) + 1, cue)
        grid.set("HOTCUE", "-1")


def _child(entry: Element, tag: str) -> Element:
    """The child with this tag, added in its proper place if there is none."""
    if (child := entry.find(tag)) is None:
        child, later = Element(tag), _CHILD_ORDER[_CHILD_ORDER.index(tag) :]
        entry.insert(next((i for i, c in enumerate(entry) if c.tag in later), len(entry)), child)
    return child


def _attributes(entry: Element, tag: str) -> dict[str, str]:
    child = entry.find(tag)
    return {} if child is None else child.attrib


def _tempo(element: Element | None) -> float | None:
    try:
        tempo = 0 if element is None else _number(element.get("BPM", "0"))
    except ValueError:
        return None
    return tempo if tempo > 0 else None


def _number(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text!r} is not a number")
    return number
