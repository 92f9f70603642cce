"""The XML that rekordbox imports from. Each run adds to it."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent

from stemsep.dj.library import ExportedTrack
from stemsep.dj.locations import Location
from stemsep.dj.marks import Cue, Marks
from stemsep.dj.rekordbox.reader import FOLDER, PLAYLIST, TEXTS, TOP, location_key, read_root
from stemsep.dj.xml_files import attributes, xml_bytes

PRODUCT = "stemsep"
PADS, MEMORY_CUES = 8, 10


class RekordboxXml:
    def __init__(self, root: Element | None = None) -> None:
        self._root = Element(TOP, Version="1.0.0") if root is None else root
        if root is None:
            SubElement(self._root, "PRODUCT", Name=PRODUCT, Version="1", Company="")
        self._collection = _child(self._root, "COLLECTION")
        self._top = _child(_child(self._root, "PLAYLISTS"), "NODE", Type=FOLDER, Name="ROOT")
        self._tracks = {location_key(each.get("Location", "")): each for each in self._collection}
        numbers = (each.get("TrackID", "") for each in self._collection)
        self._last_id = max((int(each[:18]) for each in numbers if each.isdecimal()), default=0)

    @classmethod
    def read(cls, path: Path) -> "RekordboxXml | None":
        """None if another program wrote it. Raises BadInput if it is damaged."""
        root = read_root(path)
        return cls(root) if attributes(root, "PRODUCT").get("Name") == PRODUCT else None

    def __contains__(self, key: str) -> bool:
        return key in self._tracks

    def add(self, key: str, entry: Element) -> None:
        """A copy of it, in place of one with the same key, whose number it takes."""
        if (own := self._tracks.get(key)) is None:
            self._last_id += 1
            own = SubElement(self._collection, "TRACK", TrackID=str(self._last_id))
        number = {"TrackID": own.get("TrackID", "")}
        own.attrib, own[:] = number | entry.attrib | number, list(entry)
        self._tracks[key] = own

    def set_playlist(self, path: Sequence[str], keys: Iterable[str]) -> None:
        """In place of one with the same name. Its tracks must have been added."""
        parent = self._top
        for name in path[:-1]:
            parent = _child(parent, "NODE", Type=FOLDER, Name=name)
        node = _child(parent, "NODE", Type=PLAYLIST, Name=path[-1])
        node[:] = [Element("TRACK", Key=self._tracks[key].get("TrackID", "")) for key in keys]
        node.attrib.update(KeyType="0", Entries=str(len(node)))

    def to_bytes(self) -> bytes:
        self._collection.set("Entries", str(len(self._collection)))
        for folder in self._root.iterfind(f".//NODE[@Type='{FOLDER}']"):
            folder.set("Count", str(len(folder)))
        indent(self._root)
        return xml_bytes(self._root, '<?xml version="1.0" encoding="UTF-8"?>')


def track_entry(track: ExportedTrack) -> Element:
    texts = {name: getattr(track.tags, tag) or "" for tag, name in TEXTS.items()}
    entry, grid = Element("TRACK", texts), track.marks.grid
    entry.attrib.update(
        Year=year if (year := texts["Year"][:4]).isdecimal() else "0",
        Kind=f"{PurePath(track.location.key).suffix[1:].upper()} File",
        Size=str(track.size),
        TotalTime=str(int(track.seconds)),
        AverageBpm=f"{track.tags.bpm or 0:.2f}",
        BitRate=str(round(track.bitrate / 1000)),
        SampleRate=str(track.sample_rate),
        Rating=str(51 * (track.tags.rating or 0)),
        Location=_address(track.location),
    )
    for marker in grid.markers if grid else ():
        start, bpm = f"{marker.seconds:.6f}", f"{marker.bpm:.6f}"
        SubElement(entry, "TEMPO", Inizio=start, Bpm=bpm, Metro="4/4", Battito=str(marker.beat))
    entry.extend([_mark(cue) for cue in track.marks.cues])
    return entry


def limits(marks: Marks) -> Iterator[str]:
    """What rekordbox cannot hold of these."""
    if any((cue.slot or 0) >= PADS for cue in marks.cues):
        yield f"rekordbox imports {PADS} hot cues, so later ones became memory cues"
    if any(cue.kind != "cue" for cue in marks.cues):
        yield "rekordbox has no load or fade markers, so they became ordinary cues"
    if sum(cue.slot not in range(PADS) for cue in marks.cues) > MEMORY_CUES:
        yield f"rekordbox keeps only {MEMORY_CUES} memory cues and loops"


def _mark(cue: Cue) -> Element:
    mark = Element("POSITION_MARK", Name=cue.name, Type="4" if cue.end else "0")
    mark.set("Start", f"{cue.seconds:.6f}")
    if cue.end:
        mark.set("End", f"{cue.end:.6f}")
    mark.set("Num", str(cue.slot if cue.slot in range(PADS) else -1))
    if cue.color:
        red, green, blue = map(str, bytes.fromhex(cue.color[1:]))
        mark.attrib.update(Red=red, Green=green, Blue=blue)
    return mark


def _address(location: Location) -> str:
    path = str(location).replace("\\", "/") if location.on_windows else str(location)
    encoded = quote(path, safe="/:()!$',;=@", errors="surrogateescape")
    return f"file://localhost{'' if encoded.startswith('/') else '/'}{encoded}"


def _child(parent: Element, tag: str, **wanted: str) -> Element:
    """The first with these attributes, which is added if there is none."""
    found = (each for each in parent.iterfind(tag) if wanted.items() <= each.attrib.items())
    return SubElement(parent, tag, wanted) if (child := next(found, None)) is None else child
