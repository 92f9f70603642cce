"""A Traktor collection, or an exported playlist, which has the same form. It is only ever read."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from xml.etree.ElementTree import Element

import platformdirs

from stemsep.dj.traktor.nml import read_nml
from stemsep.errors import StemsepError, UsageError
from stemsep.system.spelling import fold

VERSIONS = ("19", "20")
_TRAKTORS_OWN = (("_LOOPS",), ("_RECORDINGS",))
WSL_USERS = Path("/mnt/c/Users")


@dataclass(frozen=True, eq=False)
class Playlist:
    path: tuple[str, ...]  # its folders, then its own name
    keys: tuple[str, ...] = field(repr=False)  # of its tracks, in order
    smart: bool  # a saved search: only Traktor knows its tracks
    nodes: tuple[Element, ...] = field(repr=False)  # one for each name in `path`

    @property
    def name(self) -> str:
        return "/".join(self.path)


@dataclass(frozen=True, eq=False)
class Collection:
    path: Path
    root: Element = field(repr=False)
    playlists: tuple[Playlist, ...] = field(repr=False)
    entries: dict[str, Element] = field(repr=False)  # by key

    @property
    def version(self) -> str:
        return self.root.get("VERSION", "")

    def entry(self, key: str) -> Element | None:
        return self.entries.get(unicodedata.normalize("NFC", key))

    def everything(self) -> list[Playlist]:
        """All playlists but Traktor's own loops and recordings."""
        return [playlist for playlist in self.playlists if playlist.path not in _TRAKTORS_OWN]

    def select(self, names: Iterable[str]) -> list[Playlist]:
        """The playlists with these names, and all those in folders with these names."""
        chosen = {playlist for name in names for playlist in self._named(name)}
        return [playlist for playlist in self.playlists if playlist in chosen]

    def _named(self, name: str) -> list[Playlist]:
        places = {p.path[:depth] for p in self.playlists for depth in range(1, len(p.path) + 1)}
        wanted = _plain([name])
        matches = (
            [place for place in places if "/".join(place) == name]
            or [place for place in places if _plain(place) == wanted]
            or [
                place
                for place in places
                if any(_plain(place[start:]) == wanted for start in range(len(place)))
            ]
        )
        if len(matches) > 1 and len(whole := sorted({"/".join(place) for place in matches})) > 1:
            choices = ", ".join(f"'{each}'" for each in whole)
            raise UsageError(f"'{name}' could be any of {choices}; give the whole name.")
        if not matches:
            near = get_close_matches(name, {place[-1] for place in places}, 1)
            hint = f"did you mean '{near[0]}'?" if near else "'stemsep traktor list' shows them."
            raise UsageError(f"{self.path} has no playlist or folder named '{name}'; {hint}")
        return [p for p in self.playlists if any(p.path[: len(m)] == m for m in matches)]


def read_collection(path: Path | None = None) -> Collection:
    """Read an NML file; by default, the collection of the newest Traktor on this machine."""
    path = path or find_collection()
    if path.is_dir():
        path /= "collection.nml"
    root = read_nml(path)
    entries = {}
    for entry in root.iterfind("COLLECTION/ENTRY"):
        if (place := entry.find("LOCATION")) is not None:
            key = place.get("VOLUME", "") + place.get("DIR", "") + place.get("FILE", "")
            entries[unicodedata.normalize("NFC", key)] = entry
    tops = root.iterfind("PLAYLISTS/NODE/SUBNODES/NODE")
    playlists = tuple(playlist for top in tops for playlist in _playlists((top,)))
    return Collection(path, root, playlists, entries)


def find_collection() -> Path:
    documents = [platformdirs.user_documents_path(), Path.home() / "Documents"]
    if "WSL_DISTRO_NAME" in os.environ:
        documents += [*WSL_USERS.glob("*/Documents"), *WSL_USERS.glob("*/OneDrive/Documents")]
    found = [
        path
        for folder in documents
        for path in folder.glob("Native Instruments/Traktor*/collection.nml")
    ]
    if not found:
        raise StemsepError(
            f"There is no Traktor collection in {documents[0] / 'Native Instruments'}; "
            "name a collection.nml, or a playlist exported as NML."
        )
    return max(found, key=lambda path: (_numbers(path.parent.name), path.stat().st_mtime))


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", text)]


def _playlists(nodes: tuple[Element, ...]) -> Iterator[Playlist]:
    node = nodes[-1]
    if node.get("TYPE") in ("PLAYLIST", "SMARTLIST"):
        keys = tuple(key.get("KEY", "") for key in node.iterfind("PLAYLIST/ENTRY/PRIMARYKEY"))
        path = tuple(each.get("NAME", "") for each in nodes)
        yield Playlist(path, keys, node.get("TYPE") == "SMARTLIST", nodes)
    for child in node.iterfind("SUBNODES/NODE"):
        yield from _playlists((*nodes, child))


def _plain(names: Iterable[str]) -> list[str]:
    """A path of names, without what people type in different ways."""
    parts = re.split(r"[/\\]", fold("/".join(names)))
    return [part.strip() for part in parts if part.strip()]
