"""The files to import: an NML for Traktor, and an M3U8 for Mixxx."""

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from stemsep.dj.traktor.collection import Collection, Playlist
from stemsep.dj.traktor.nml import nml_bytes

M3U_HEADER = b"#EXTM3U\n# Written by stemsep, which replaces it on the next run.\n"
_UUID_SPACE = uuid.UUID("0c1f6a52-7d0e-4b59-9a43-5e7c2b8d31f4")


@dataclass(frozen=True)
class Listed:
    """A line of an M3U8."""

    path: Path
    title: str
    seconds: float


def stem_nml(
    source: Collection,
    entries: Sequence[Element],
    playlists: Iterable[Playlist],
    stem_keys: Mapping[str, str],
) -> bytes:
    """An NML of `entries`, and of `playlists` with each track swapped for its Stem file.

    A track that has no key in `stem_keys` is left out.
    """
    sections = {
        "COLLECTION": Element("COLLECTION", ENTRIES=str(len(entries))),
        "MUSICFOLDERS": Element("MUSICFOLDERS"),
        "SETS": Element("SETS", ENTRIES="0"),
        "PLAYLISTS": _tree(playlists, stem_keys),
        "INDEXING": Element("INDEXING"),
    }
    sections["COLLECTION"].extend(entries)
    root = Element("NML", source.root.attrib)
    root.extend([sections.get(child.tag, child) for child in source.root])
    if root.find("COLLECTION") is None:
        root.insert(list(root).index(sections["PLAYLISTS"]), sections["COLLECTION"])
    return nml_bytes(root)


def m3u8(tracks: Iterable[Listed], folder: Path) -> bytes:
    """Its paths start from `folder`, so they hold on any machine that sees the same drive."""
    lines = []
    for track in tracks:
        same_drive = track.path.drive == folder.drive
        path = Path(os.path.relpath(track.path, folder) if same_drive else track.path).as_posix()
        lines.append(f"#EXTINF:{round(track.seconds)},{' '.join(track.title.split())}\n")
        lines.append(f"./{path}\n" if path.startswith(("#", " ")) else f"{path}\n")
    return M3U_HEADER + "".join(lines).encode(errors="surrogateescape")


def _tree(playlists: Iterable[Playlist], stem_keys: Mapping[str, str]) -> Element:
    section = Element("PLAYLISTS")
    top = SubElement(SubElement(section, "NODE", TYPE="FOLDER", NAME="$ROOT"), "SUBNODES")
    contents: dict[Element, Element] = {}  # of each original folder's copy
    for playlist in playlists:
        parent = top
        for folder in playlist.nodes[:-1]:
            if folder not in contents:
                copy = SubElement(parent, "NODE", folder.attrib)
                contents[folder] = SubElement(copy, "SUBNODES")
                copy.extend([child for child in folder if child.tag != "SUBNODES"])
            parent = contents[folder]
        parent.append(_swapped(playlist, stem_keys))
    for subnodes in (top, *contents.values()):
        subnodes.set("COUNT", str(len(subnodes)))
    return section


def _swapped(playlist: Playlist, stem_keys: Mapping[str, str]) -> Element:
    node = deepcopy(playlist.nodes[-1])
    for tracks in node.iterfind("PLAYLIST"):
        left_out = set()
        for entry in tracks.iterfind("ENTRY"):
            key = entry.find("PRIMARYKEY")
            if key is not None and (stem_key := stem_keys.get(key.get("KEY", ""))):
                key.attrib.update(TYPE="STEM", KEY=stem_key)
            else:
                left_out.add(entry)
        tracks[:] = [child for child in tracks if child not in left_out]
        # With the original's UUID, Traktor could take it for the original.
        identity = uuid.uuid5(_UUID_SPACE, playlist.name + tracks.get("UUID", "")).hex
        tracks.attrib.update(ENTRIES=str(len(tracks.findall("ENTRY"))), TYPE="LIST", UUID=identity)
    return node
