"""Which tracks a conversion of Traktor playlists needs, and where they are on this machine."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stemsep.audio.tags import Tags
from stemsep.dj.traktor.collection import VERSIONS, Collection, Playlist
from stemsep.dj.traktor.entries import entry_tags
from stemsep.dj.traktor.locations import Location, Volumes
from stemsep.errors import UsageError
from stemsep.jobs.inputs.tracks import Track

MAX_MP3_OFFSET = 1000


@dataclass(frozen=True)
class Destination:
    folder: Path
    maps: Sequence[tuple[str, Path]] = ()  # folders as Traktor sees them, and as we do
    seen_as: str | None = None  # `folder` as Traktor will see it
    mp3_offset: float | None = None  # milliseconds; the default comes from each file's header

    def __post_init__(self) -> None:
        if not abs(self.mp3_offset or 0) <= MAX_MP3_OFFSET:
            raise UsageError(f"The MP3 offset must be within {MAX_MP3_OFFSET} ms either way.")


@dataclass(frozen=True, kw_only=True)
class Conversion:
    collection: Collection
    playlists: list[Playlist]
    destination: Destination
    location: Location  # of the destination's folder
    files: dict[str, Path]  # by key, for the tracks that were found
    tracks: list[Track]  # to plan: each file once, and each missing one with its problem
    warnings: list[str]


def plan_conversion(
    collection: Collection, playlists: Iterable[Playlist], destination: Destination
) -> Conversion:
    """Finds the tracks, and writes nothing. Raises UsageError if Traktor cannot see the folder."""
    playlists = list(playlists)
    keys = dict.fromkeys(key for playlist in playlists for key in playlist.keys)
    volumes = Volumes([*collection.entries, *keys], destination.maps)
    tracks = {key: _track(key, collection, volumes) for key in keys}
    return Conversion(
        collection=collection,
        playlists=[playlist for playlist in playlists if not playlist.smart],
        destination=destination,
        location=_folder_location(volumes, destination),
        files={key: track.path for key, track in tracks.items() if not track.problem},
        tracks=list({track.path: track for track in tracks.values()}.values()),
        warnings=_warnings(collection, playlists),
    )


def _track(key: str, collection: Collection, volumes: Volumes) -> Track:
    location = Location.from_key(key)
    if (path := volumes.path(location)) is None:
        problem = (
            f"{location} is on a volume that this machine does not have; connect it, or say "
            f"where it is, as in --map '{location.volume}=/mnt/music'."
        )
        return Track(Path(str(location)), problem=problem)
    if not os.path.lexists(path):
        problem = f"{path} does not exist; connect its drive, or relocate it in Traktor."
        return Track(path, problem=problem)
    entry = collection.entry(key)
    tags = Tags() if entry is None else entry_tags(entry)
    return Track(Path(os.path.realpath(path)), known_tags=tags)


def _folder_location(volumes: Volumes, destination: Destination) -> Location:
    if destination.seen_as:
        return volumes.parse(destination.seen_as)
    if location := volumes.location(destination.folder):
        return location
    raise UsageError(
        f"Traktor has no name for {destination.folder}; say where the Traktor machine will see "
        "that folder, as in --as 'D:\\Stems' or --as /Volumes/USB/Stems."
    )


def _warnings(collection: Collection, playlists: list[Playlist]) -> list[str]:
    warnings = [
        f"'{playlist.name}' is a smart list, whose tracks only Traktor knows; "
        "copy them to an ordinary playlist first."
        for playlist in playlists
        if playlist.smart
    ]
    if collection.version not in VERSIONS:
        warnings.append(
            f"{collection.path} has NML version '{collection.version}', and only "
            f"{' and '.join(VERSIONS)} are known; check the cues after importing."
        )
    return warnings
