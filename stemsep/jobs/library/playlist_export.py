"""The playlists of a conversion, written once its tracks are finished.

Each run writes a new NML, without the entries that an earlier one or the collection has:
importing an entry again would undo the cues edited since.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from xml.etree.ElementTree import Element

from stemsep.audio.stem_file.inspection import inspect_stem_file
from stemsep.dj.traktor.collection import Playlist, read_collection
from stemsep.dj.traktor.entries import StemFacts, stem_entry
from stemsep.dj.traktor.locations import Location
from stemsep.dj.traktor.mp3_offset import mp3_offset
from stemsep.dj.traktor.playlist_files import M3U_HEADER, Listed, m3u8, stem_nml
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.jobs.job import Result
from stemsep.jobs.library.conversion import Conversion
from stemsep.jobs.naming import safe_name
from stemsep.jobs.outputs.stem_files import STEM_FILE
from stemsep.progress import Watcher
from stemsep.system.disks import write_errors
from stemsep.system.spelling import fold
from stemsep.system.staging import publishing


@dataclass(frozen=True, kw_only=True)
class Written:
    nml: Path | None  # None if Traktor has nothing new to import
    new_tracks: int
    earlier: list[Path]  # NML files with entries that these playlists need, and the source lacks
    m3u8: list[Path]
    errors: list[str]  # each about a track that was left out


@dataclass
class _Earlier:
    """What earlier runs wrote into a folder."""

    runs: int = 0
    entries: dict[str, Path] = field(default_factory=dict)  # each folded key's file
    playlists: dict[tuple[str, ...], set[tuple[str, ...]]] = field(default_factory=dict)


@dataclass(frozen=True)
class _Track:
    key: str
    entry: Element
    line: Listed


def write_playlists(
    conversion: Conversion, results: Iterable[Result], watcher: Watcher | None = None
) -> Written:
    """Write an NML and the M3U8 files. A track that has no Stem file in `results` is left out."""
    folder, collection = conversion.destination.folder.resolve(), conversion.collection
    tracks, errors = _finished_tracks(conversion, results, watcher or Watcher())
    earlier, stem_keys = _read_earlier(folder), {key: track.key for key, track in tracks.items()}
    imported = set(map(fold, collection.entries))
    new = {
        fold(track.key): track.entry
        for key, track in tracks.items()
        # A Stem file of the user's own brings its entry, for a collection that lacks it.
        if fold(track.key) not in earlier.entries
        and (track.key == key or fold(track.key) not in imported)
    }

    def is_news(playlist: Playlist) -> bool:
        keys = tuple(stem_keys[key] for key in playlist.keys if key in stem_keys)
        known = {(), playlist.keys, *earlier.playlists.get(playlist.path, ())}
        return keys not in known or any(fold(key) in new for key in keys)

    contents = dict(_m3u8_files(conversion.playlists, tracks, folder))
    m3u8_files, nml = list(contents), None
    if changed := list(filter(is_news, conversion.playlists)):
        nml = folder / f"stems-{earlier.runs + 1:03}.nml"
        contents[nml] = stem_nml(collection, list(new.values()), changed, stem_keys)
    with write_errors(folder), publishing({str(path): path for path in contents}) as partial:
        for path, data in contents.items():
            partial[str(path)].write_bytes(data)
    needed = set(map(fold, stem_keys.values())) - imported
    older = sorted({earlier.entries[key] for key in needed & earlier.entries.keys()})
    return Written(nml=nml, new_tracks=len(new), earlier=older, m3u8=m3u8_files, errors=errors)


def _finished_tracks(
    conversion: Conversion, results: Iterable[Result], watcher: Watcher
) -> tuple[dict[str, _Track], list[str]]:
    finished = {each.input.resolve(): each for each in results if STEM_FILE in each.outputs}
    volume_id = _volume_id(conversion)
    tracks, errors = {}, []
    for key, source in conversion.files.items():
        raise_if_cancelled(watcher.cancel)
        if result := finished.get(source):
            try:
                tracks[key] = _track(conversion, key, result, volume_id)
            except StemsepError as error:
                errors.append(str(error))
            except OSError as error:
                errors.append(f"{source} cannot be read: {error.strerror or error}.")
            except ValueError as error:
                errors.append(f"The entry of {source} is damaged ({error}); check it in Traktor.")
    return tracks, errors


def _track(conversion: Conversion, key: str, result: Result, volume_id: str | None) -> _Track:
    source, path = conversion.files[key], result.outputs[STEM_FILE].absolute()
    entry, facts = conversion.collection.entry(key), _facts(path, Location.from_key(key))
    is_new = path.resolve() != source
    if is_new:
        folder = conversion.destination.folder.absolute()
        if not path.is_relative_to(folder):
            raise StemsepError(f"{path} is not in {folder}, where its playlist goes.")
        location = conversion.location.joined(path.relative_to(folder).parts)
        offset = _offset(source, conversion.destination.mp3_offset)
        facts = replace(
            facts, location=location, volume_id=volume_id, gain=result.gain, offset=offset
        )
        key = location.key
    if is_new or entry is None:
        entry = stem_entry(Element("ENTRY") if entry is None else entry, facts)
    title = " - ".join(filter(None, (entry.get("ARTIST"), entry.get("TITLE")))) or path.name
    return _Track(key, entry, Listed(path.resolve(), title, facts.seconds))


def _facts(path: Path, location: Location) -> StemFacts:
    found = inspect_stem_file(path)
    if not found.tracks or not (master := found.tracks[0]).sample_rate:
        raise StemsepError(f"{path} is not a usable Stem file. {' '.join(found.problems)}")
    return StemFacts(
        location=location,
        size=path.stat().st_size,
        seconds=master.frames / master.sample_rate,
        bitrate=master.bitrate,
        labels=found.labels,
        tags=found.tags,
    )


def _offset(source: Path, given: float | None) -> float:
    if (offset := mp3_offset(source)) is None:
        return 0
    return offset if given is None else given


def _volume_id(conversion: Conversion) -> str | None:
    """On Windows it is a serial number, which only another entry on that drive can tell."""
    volume = conversion.location.volume
    for place in conversion.collection.root.iterfind("COLLECTION/ENTRY/LOCATION"):
        if place.get("VOLUME") == volume and place.get("VOLUMEID"):
            return place.get("VOLUMEID")
    return None if conversion.location.on_windows else volume


def _read_earlier(folder: Path) -> _Earlier:
    earlier = _Earlier()
    names = (re.fullmatch(r"stems-([0-9]+)\.nml", path.name, re.I) for path in folder.glob("*"))
    for number, name in sorted((int(match[1]), match[0]) for match in names if match):
        export = read_collection(folder / name)
        earlier.runs = number
        earlier.entries |= dict.fromkeys(map(fold, export.entries), export.path)
        earlier.playlists |= {playlist.path: set() for playlist in export.playlists}
        for playlist in export.playlists:  # two can have one name
            earlier.playlists[playlist.path].add(playlist.keys)
    return earlier


def _m3u8_files(
    playlists: Iterable[Playlist], tracks: dict[str, _Track], folder: Path
) -> Iterator[tuple[Path, bytes]]:
    taken = set()
    for playlist in playlists:
        *folders, name = map(safe_name, playlist.path)
        paths = (
            folder.joinpath(*folders, f"{name} ({number}).m3u8" if number > 1 else f"{name}.m3u8")
            for number in count(1)
        )
        path = next(p for p in paths if fold(str(p)) not in taken and _may_replace(p))
        taken.add(fold(str(path)))
        if lines := [tracks[key].line for key in playlist.keys if key in tracks]:
            yield path, m3u8(lines, path.parent)


def _may_replace(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(M3U_HEADER)) == M3U_HEADER
    except OSError:
        return not os.path.lexists(path)
