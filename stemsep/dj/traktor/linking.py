"""Linking stems to the original tracks in Traktor 4's collection, and undoing that.

This is the only code that edits a DJ's library.
"""

import json
import os
import shutil
import subprocess
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from collections.abc import Collection as Container
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from threading import Event
from xml.etree.ElementTree import Element

import msgspec
import platformdirs
import psutil

from stemsep.audio.blocks import silence
from stemsep.audio.containers.mp4 import STEM_PRIMING
from stemsep.audio.fingerprint import audio_digest
from stemsep.cache.stems import temporary_entry
from stemsep.dj.clocks import LeadIn
from stemsep.dj.export import numbered
from stemsep.dj.library import Library, Playlist
from stemsep.dj.locations import Location, Volumes
from stemsep.dj.report import TrackUpdate
from stemsep.dj.traktor.clock import MeasuredClock
from stemsep.dj.traktor.entries import LINKED_STEMS, entry_flags, playtime
from stemsep.dj.traktor.linked import linked_name, with_links
from stemsep.dj.xml_files import read_xml
from stemsep.errors import BadInput, Remedy, StemsepError, UsageError, raise_if_cancelled
from stemsep.formats.stem.metadata import SAMPLE_RATE, TRACKS
from stemsep.formats.stem.reader import StemFile, open_stem_file
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.formats.stem.writer import StemFormat, write_stem_file
from stemsep.progress import Monitor
from stemsep.system.disks import write_errors
from stemsep.system.files import flush, replacing
from stemsep.system.paths import cache_dir, data_dir
from stemsep.system.staging import claimed, publishing
from stemsep_models import Samples

VERSION = 1  # of the list of links
_MAX_PADDING = SAMPLE_RATE  # frames by which Traktor's length of a file may differ from ours
_AAC_STEM_FILE = LeadIn(stem_priming=STEM_PRIMING / SAMPLE_RATE, aac_rate=SAMPLE_RATE)


class _Link(msgspec.Struct):
    """A file that we wrote. The names are those in linked-stems.json."""

    path: str = msgspec.field(name="file")
    digest: str = msgspec.field(name="audio")
    late: int | None = msgspec.field(name="late", default=None)  # frames; older links lack it
    replaced: str = msgspec.field(name="replaced", default="")  # the audio that a kill may leave


_Links = dict[str, _Link]  # by AUDIO_ID


@dataclass
class LinkReport:
    """What a run linked or unlinked. The command line's `--json` prints these fields."""

    tracks: int = 0  # linked or unlinked by this run
    backup: Path | None = None
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    updates: dict[str, TrackUpdate] = field(default_factory=dict)  # by source


class Linker:
    """Links Stem files to a collection's tracks. Raises StemsepError at once if Traktor runs."""

    def __init__(self, collection: Library, volumes: Volumes, folder: Path | None) -> None:
        self._library = collection
        clock = MeasuredClock(collection, volumes)
        self._late = round(SAMPLE_RATE * clock("")(_AAC_STEM_FILE))  # frames, in each linked file
        if self._library.path.name.lower() != "collection.nml":
            raise UsageError("--linked edits Traktor's collection.nml; an export will not do.")
        self.folder = (folder or _stems_folder(collection.path, volumes)).absolute()
        self._links = _read_links()
        _require_closed()

    def has_stems(self, key: str) -> bool:
        """Whether a track has linked stems, Traktor's own or ours. Raises BadInput."""
        audio_id, path, is_flagged = self._place(key)
        signs = is_flagged, os.path.lexists(path)
        return all(signs) if audio_id in self._links else any(signs)

    def is_mistimed(self, key: str, lead: Callable[[], float], *, if_unknown: bool) -> bool:
        """Whether a track's linked stems are ours, and would now start elsewhere."""
        if (link := self._links.get(self._place(key)[0])) is None:
            return False
        is_off = if_unknown if link.late is None else link.late != self._frames_late(lead())
        return bool(is_off or link.replaced) and _is_ours(link)

    def link(self, stem_files: Iterable[tuple[str, Path, float]], cancel: Event) -> LinkReport:
        """Each Stem file comes with its track's key, and the lead-in that Traktor plays of that."""
        made, errors = set(), []
        with _held_links(cancel) as links:
            for key, stem_file, lead in stem_files:
                raise_if_cancelled(cancel)
                try:
                    self._write(key, stem_file, lead, links)
                    made.add(unicodedata.normalize("NFC", key))
                except BadInput as error:
                    errors.append(str(error))
            return LinkReport(len(made), _edit(self._library.path, made, linked=True), errors)

    def _place(self, key: str) -> tuple[str, Path, bool]:
        """A track's AUDIO_ID, the file that Traktor would look for, and whether it does."""
        entry = self._library.entry(key)
        with suppress(ValueError):
            if entry is not None and entry.find("INFO") is not None:
                audio_id = entry.get("AUDIO_ID", "")
                path = self.folder / linked_name(audio_id)
                return audio_id, path, bool(entry_flags(entry) & LINKED_STEMS)
        raise BadInput(f"Traktor has not analysed {Location.from_key(key)}; do that first.")

    def _frames_late(self, lead: float) -> int:
        return round(SAMPLE_RATE * lead) - self._late

    def _write(self, key: str, stem_file: Path, lead: float, links: _Links) -> None:
        """The cues stay on the original's clock, so the stems start and end where it does."""
        audio_id, path, _ = self._place(key)
        stems = open_stem_file(stem_file)
        late = self._frames_late(lead)
        frames = stems.frames + late
        if (entry := self._library.entry(key)) is not None and (seconds := playtime(entry)):
            if abs(seconds * SAMPLE_RATE - frames) > _MAX_PADDING:
                raise BadInput(
                    f"Traktor has another length for {Location.from_key(key)} than the file has; "
                    "analyse it again."
                )
            frames = round(seconds * SAMPLE_RATE) - self._late
        tracks = [_fitted(stems, track, late, frames) for track in range(len(TRACKS))]
        with write_errors(self.folder), publishing({"stems": path}) as partial:
            if os.path.lexists(path) and not _is_ours(links.get(audio_id)):
                raise BadInput(f"{path} is in the way of the stems in {stem_file}, and stays.")
            _write_linked(partial["stems"], tracks, StemFormat(labels=stems.labels, linked=True))
            # Noted first, so that whatever a kill leaves can be undone.
            replaced = audio_digest(path) if os.path.lexists(path) else ""
            links[audio_id] = _Link(str(path), audio_digest(partial["stems"]), late, replaced)
            _save_links(links)
        if replaced:
            links[audio_id].replaced = ""
            _save_links(links)


def unlink_stems(collection: Library, playlists: Iterable[Playlist] | None) -> LinkReport:
    """Clear the flags and delete the files that `Linker` made; without `playlists`, all of them."""
    chosen = collection.entries if playlists is None else (k for p in playlists for k in p.keys)
    ids = {key: entry.get("AUDIO_ID") for key, entry in collection.entries.items()}
    keys = {unicodedata.normalize("NFC", key) for key in chosen} & ids.keys()
    flagged = {key for key, entry in collection.entries.items() if _is_flagged(entry)}
    with _held_links(None) as links:
        wanted = {ids[key] for key in keys} & links.keys()
        replaced = {
            each for each in wanted if Path(links[each].path).exists() and not _is_ours(links[each])
        }
        cleared = {key for key in keys & flagged if ids[key] in wanted and ids[key] not in replaced}
        outcome = LinkReport(len(cleared), _edit(collection.path, cleared, linked=False))
        # Copies of a track share one file, and a flagged entry cannot load without it.
        for audio_id in wanted - ({ids[key] for key in flagged - cleared} - replaced):
            path = Path(links.pop(audio_id).path)
            if audio_id in replaced:
                outcome.warnings.append(f"{path} has been replaced since, so it stays linked.")
                continue
            with write_errors(path.parent):
                path.unlink(missing_ok=True)
            with suppress(OSError):
                path.parent.rmdir()  # only if it is empty
        _save_links(links)
    return outcome


def _is_flagged(entry: Element) -> bool:
    try:
        return bool(entry_flags(entry) & LINKED_STEMS)
    except ValueError:
        return False


def _write_linked(path: Path, streams: list[Iterator[Samples]], format: StemFormat) -> None:
    with ExitStack() as stack:
        with write_errors(cache_dir()):
            tracks = StoredTracks.of_streams(stack.enter_context(temporary_entry()), streams)
        write_stem_file(path, tracks, format, Monitor())


def _fitted(stems: StemFile, track: int, late: int, frames: int) -> Iterator[Samples]:
    """A track that starts `late` frames later, cut or padded to exactly `frames`."""
    for block in chain(silence(late), stems.blocks(track, max(-late, 0)), silence(_MAX_PADDING)):
        if frames > 0:
            yield block[:, :frames]
        frames -= block.shape[1]


def _stems_folder(collection: Path, volumes: Volumes) -> Path:
    """The one that Traktor's settings name, or else its usual one. Raises UsageError."""
    folder: Path | None = platformdirs.user_music_path() / "Traktor" / "Stems"
    named, settings = str(folder), collection.with_name("Traktor Settings.tsi")
    if settings.exists():
        root = read_xml(settings, "NIXML", "Traktor's settings")
        setting = root.find(".//Entry[@Name='Browser.Dir.GeneratedStems']")
        if setting is not None and (text := setting.get("Value")):
            # On a Mac it may be "Volume:Folder:".
            is_path = "/" in text or "\\" in text
            place = Location.of(text) if is_path else Location.from_key(text.replace(":", "/:"))
            named, folder = str(place), volumes.path(place)
    if folder is None or not folder.parent.is_dir():
        cause = f"Traktor's folder of stems, {named}, is not on this computer; "
        raise UsageError(cause, Remedy.NAME_LINKED_FOLDER, ".")
    return folder


def traktor_is_running() -> bool:
    names = [process.info["name"] or "" for process in psutil.process_iter(["name"])]
    if "WSL_DISTRO_NAME" in os.environ:
        try:
            listed = subprocess.run(["tasklist.exe"], capture_output=True, check=True, timeout=60)
        except (OSError, subprocess.SubprocessError) as error:
            raise StemsepError(f"Windows does not say whether Traktor runs: {error}.") from error
        names += listed.stdout.decode("latin-1").splitlines()
    return any(name.lower().startswith("traktor") for name in names)


def _require_closed() -> None:
    if traktor_is_running():
        raise StemsepError(
            "Traktor is running, and would overwrite the change; quit it, and run this again."
        )


def _edit(collection: Path, keys: Container[str], *, linked: bool) -> Path | None:
    """Set or clear the flags. Returns the backup, or None if nothing had to change."""
    path = collection.resolve()
    with write_errors(path.parent):
        before = path.read_bytes()
        try:
            after = with_links(before, keys, linked=linked)
        except ValueError as error:
            raise BadInput(f"{path} cannot be edited: {error}.") from error
        if after == before:
            return None
        _require_closed()
        name = f"{path.stem} before stemsep {time.strftime('%Y-%m-%d %H%M%S')}.nml"
        backup = next(each for each in numbered(path.with_name(name)) if not os.path.lexists(each))
        backup.touch(0o600)
        backup.write_bytes(before)
        flush(backup)
        shutil.copymode(path, backup)
        with replacing(path) as partial:
            partial.write_bytes(after)
            shutil.copymode(path, partial)
            if path.read_bytes() != before:
                raise StemsepError(f"{path} was saved by another program just now; run this again.")
    return backup


def _is_ours(link: _Link | None) -> bool:
    try:
        return link is not None and audio_digest(Path(link.path)) in (link.digest, link.replaced)
    except OSError:
        return False


@contextmanager
def _held_links(cancel: Event | None) -> Iterator[_Links]:
    with write_errors(data_dir()), claimed([_links_path()], cancel):
        yield _read_links()


def _links_path() -> Path:
    return data_dir() / "linked-stems.json"


def _read_links() -> _Links:
    path = _links_path()
    try:
        if not path.exists():
            return {}
        stored = json.loads(path.read_bytes())
        if stored["version"] != VERSION:
            raise StemsepError(f"{path} is from a newer stemsep; update this one.")
        return msgspec.convert(stored["links"], _Links)
    except (OSError, ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise BadInput(
            f"{path}, the list of linked stems, is damaged ({error}); move it away. "
            "Earlier links can then be undone only with the backups beside the collection."
        ) from error


def _save_links(links: _Links) -> None:
    with replacing(_links_path()) as partial:
        partial.write_text(
            json.dumps({"version": VERSION, "links": msgspec.to_builtins(links)}), "ascii"
        )
