"""Reads a stick, or any drive, that rekordbox has exported for players."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stemsep.audio.tags import Tags
from stemsep.dj.library import Library, LibraryTrack, Playlist, depth_first, stars, stored_tags
from stemsep.dj.locations import Location
from stemsep.dj.rekordbox.anlz import read_analysis
from stemsep.dj.rekordbox.pdb import PageRow, Pdb, Table
from stemsep.errors import BadInput, counted
from stemsep.system.spelling import Speller

DATABASE = "export.pdb"
_FOLDERS = ("PIONEER", ".PIONEER")  # it is hidden on a stick that is formatted for Macs
PLACES = tuple(f"{folder}/rekordbox/{DATABASE}" for folder in _FOLDERS)
_MAX_BYTES = 1 << 30

# In a track's row: where each tag is, as the number of a row in another table.
_LINKS = {
    "composer": (12, Table.ARTISTS),
    "key": (32, Table.KEYS),
    "label": (40, Table.LABELS),
    "remixer": (44, Table.ARTISTS),
    "genre": (60, Table.GENRES),
    "album": (64, Table.ALBUMS),
    "artist": (68, Table.ARTISTS),
}
# And the places of some of its 21 texts.
_TEXTS = {"isrc": 0, "comment": 16, "title": 17}
_MIX, _ANALYSIS, _PATH = 12, 14, 20


class StickTrack(NamedTuple):
    id: int
    path: str  # from the top of the stick, as is the next
    analysis: str
    tags: Tags
    mix: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Stick(Library):
    """A stick's library. A track's analysis files are read only when it is asked for."""

    program = "rekordbox"

    top: Path
    folder: str  # PIONEER, as this stick spells it

    def _track(self, entry: StickTrack) -> LibraryTrack:
        files = []
        if parts := _parts(entry.analysis)[1:]:
            beats = self.top.joinpath(self.folder, *parts)
            files = [*map(Speller().on_disk, (beats, beats.with_suffix(".EXT")))]
        return replace(read_analysis(files), tags=entry.tags, mix=entry.mix)


def read(path: Path) -> Library:
    """Read a stick, whose export.pdb is at `path`."""
    folder = Path(os.path.realpath(path)).parent.parent
    drive = Location.of(str(folder.parent))
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise BadInput(f"{path} is not a file within the limit of 1 GB.")
        database = Pdb(path.read_bytes())
        tracks = database.read(Table.TRACKS, partial(_track, _names(database)))
        keys = {track.id: drive.joined(_parts(track.path)).key for track in tracks}
        playlists = (*_playlists(database, keys), *_histories(database, keys))
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror or error}.") from error
    except ValueError as error:
        raise BadInput(f"{path} is damaged ({error}); export again in rekordbox.") from error
    warnings = []
    if database.damaged_rows:
        warnings.append(
            f"{path} has {counted(database.damaged_rows, 'damaged row')}, so tracks, playlists "
            "or tags are left out; export again in rekordbox."
        )
    if folder.name.upper() not in _FOLDERS:
        warnings.append(f"{path} is not in a stick's PIONEER/rekordbox, so its files are unknown.")
    entries = {keys[track.id]: track for track in tracks}
    return Stick(path, playlists, entries, tuple(warnings), top=folder.parent, folder=folder.name)


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _names(database: Pdb) -> dict[Table, dict[int, str]]:
    """The rows of the tables that tracks refer to, by their numbers."""
    readers = {
        Table.ARTISTS: lambda row: (row.number("I", 4), row.name(9)),
        Table.ALBUMS: lambda row: (row.number("I", 12), row.name(21)),
        Table.KEYS: lambda row: (row.number("I"), row.text(8)),
        Table.GENRES: _named,
        Table.LABELS: _named,
    }
    return {table: dict(database.read(table, reader)) for table, reader in readers.items()}


def _named(row: PageRow) -> tuple[int, str]:
    return row.number("I"), row.text(4)


def _track(names: Mapping[Table, Mapping[int, str]], row: PageRow) -> StickTrack:
    number, hundredths, own_id, year, rating = row.numbers("II12xI4xH7xB", 52)
    offsets = row.numbers("21H", 94)
    texts = {tag: row.text(offsets[place]) for tag, place in _TEXTS.items()}
    texts |= {tag: names[table].get(row.number("I", at), "") for tag, (at, table) in _LINKS.items()}
    tags = stored_tags(
        {**texts, "bpm": hundredths / 100, "year": year},
        {tag: tag for tag in (*texts, "bpm", "year")},
        track=number,
        rating=stars(rating, 5),
    )
    path, analysis, mix = (row.text(offsets[place]) for place in (_PATH, _ANALYSIS, _MIX))
    return StickTrack(own_id, path, analysis, tags, mix)


def _playlists(database: Pdb, keys: Mapping[int, str]) -> Iterator[Playlist]:
    tracks = _members(database.read(Table.PLAYLIST_ENTRIES, lambda row: row.numbers("3I")), keys)
    rows = database.read(Table.PLAYLISTS, lambda row: (row.numbers("I4xIII"), row.text(20)))
    nodes = (
        (parent, own, name, None if is_folder else tracks[own])
        for (parent, _place, own, is_folder), name in sorted(rows)
    )
    return (Playlist(path, tuple(own)) for path, own in depth_first(nodes) if own is not None)


def _histories(database: Pdb, keys: Mapping[int, str]) -> Iterator[Playlist]:
    """What players have noted of the sets that were played from the stick."""
    rows = database.read(Table.HISTORY_ENTRIES, lambda row: row.numbers("3I"))
    tracks = _members([(place, track, history) for track, history, place in rows], keys)
    for number, name in sorted(database.read(Table.HISTORIES, _named)):
        yield Playlist(("History", name), tuple(tracks[number]), automatic=True)


def _members(entries: list[tuple[int, ...]], keys: Mapping[int, str]) -> dict[int, list[str]]:
    """The keys in each list, from entries that hold a place, a track and a list."""
    members = defaultdict(list)
    for _, track, playlist in sorted(entries):
        members[playlist].append(keys.get(track, f"Track {track}"))
    return members
