"""Which tracks a conversion of Traktor playlists needs, and where they are on this machine."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from stemsep.errors import UsageError
from stemsep.traktor.collection import VERSIONS, Collection, Playlist
from stemsep.traktor.locations import Location, Volumes

MAX_MP3_OFFSET = 1000


@dataclass(frozen=True)
class Destination:
    folder: Path
    maps: Sequence[tuple[str, Path]] = ()  # folders as Traktor sees them, and as we do
    seen_as: str | None = None  # `folder` as Traktor will see it
    mp3_offset: float | None = None  # milliseconds; the default comes from each file's header

    def __post_init__(self) -> None:
        if not math.fabs(self.mp3_offset or 0) <= MAX_MP3_OFFSET:
            raise UsageError(f"The MP3 offset must be within {MAX_MP3_OFFSET} ms either way.")


@dataclass(frozen=True)
class Conversion:
    collection: Collection
    playlists: list[Playlist]
    destination: Destination
    location: Location  # of the destination's folder
    files: dict[str, Path]  # by key, in the playlists' order
    missing: dict[Path, str]  # a sentence for each
    warnings: list[str]

    @property
    def tracks(self) -> list[Path]:
        """Each file once, however many playlists hold it."""
        return list(dict.fromkeys(self.files.values()))


def plan_conversion(
    collection: Collection, playlists: Iterable[Playlist], destination: Destination
) -> Conversion:
    """Finds the tracks, and writes nothing. Raises UsageError if Traktor cannot see the folder."""
    playlists = list(playlists)
    keys = dict.fromkeys(key for playlist in playlists for key in playlist.keys)
    volumes = Volumes([*collection.entries, *keys], destination.maps)
    files, missing = {}, {}
    for key in keys:
        location = Location.from_key(key)
        if (path := volumes.path(location)) is None:
            missing[Path(str(location))] = (
                f"{location} is on a volume that this machine does not have; connect it, or say "
                f"where it is, as in --map '{location.volume}=/mnt/music'."
            )
        elif not _exists(path):
            missing[path] = f"{path} does not exist; relocate it in Traktor, or check --map."
        else:
            files[key] = path.resolve()
    followed = [playlist for playlist in playlists if not playlist.smart]
    warnings = _warnings(collection, playlists)
    location = _folder_location(volumes, destination)
    return Conversion(collection, followed, destination, location, files, missing, warnings)


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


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
