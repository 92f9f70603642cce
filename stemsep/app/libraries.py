"""Reads DJ libraries and converts their playlists, for the command line and the window.

A conversion has three steps: make a `Conversion`, separate its `tracks`, and call `write`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event

from stemsep.audio.decode.source import AUDIO_SUFFIXES
from stemsep.conversion.plan import Destination, FileList, plan_conversion, writer_for
from stemsep.dj.library import Library, Playlist
from stemsep.dj.locations import key_for
from stemsep.dj.marks import Marks
from stemsep.dj.programs import Found, all_programs, find_libraries, is_library, read_library
from stemsep.dj.report import Report, TrackUpdate, some_of
from stemsep.errors import BadInput, UsageError
from stemsep.inputs.playlists import PLAYLIST_SUFFIXES, read_playlist
from stemsep.inputs.tracks import find_tracks
from stemsep.outputs.corrections import Correction, all_corrections
from stemsep.outputs.job import Result
from stemsep.registry import FORMATS, PROGRAMS
from stemsep.settings.options import Output

__all__ = [
    "Destination",
    "Found",
    "Library",
    "Playlist",
    "Report",
    "find_libraries",
    "some_of",
]

Updates = Mapping[str, TrackUpdate]  # by source

_PARTS = {"acapella": "vocals", "acappella": "vocals", "instrumental": "no_vocals"}
_SHORTEST_NAME = 40  # characters
_PART_FILENAME = "../{track} ({stem_title}).{ext}"


def open_library(path: Path, out: Path) -> Library:
    """Read a DJ program's library, a folder or an M3U. Our own stems are passed over."""
    is_folder = os.path.isdir(path)  # noqa: PTH112 - unlike Path.is_dir, it never raises
    if is_library(path) or not (is_folder or path.suffix.lower() in PLAYLIST_SUFFIXES):
        return read_library(path)
    whole = Path(os.path.normpath(path.absolute()))
    tracks = list(_listed([whole] if is_folder else read_playlist(whole), out))
    name = (whole.name if is_folder else whole.stem) or "Tracks"
    return FileList(path, (Playlist((name,), tuple(key for key, _ in tracks)),), dict(tracks))


def libraries_here(warn: Callable[[str], object]) -> list[Library]:
    """Read the libraries in the programs' usual places. `warn` hears of damaged ones."""
    libraries = []
    for found in find_libraries():
        try:
            libraries.append(read_library(found.path))
        except BadInput as error:
            warn(str(error))
    return libraries


def library_with(names: Sequence[str], warn: Callable[[str], object]) -> Library:
    """The only library on this computer, or else the only one that has these playlists."""
    if not (libraries := libraries_here(warn)):
        raise BadInput(none_found())
    fitting = []
    for library in libraries:
        with suppress(UsageError):
            fitting += [library] if library.select(names) else []
    if len(fitting := fitting or libraries) > 1:
        paths = ", ".join(str(library.path) for library in fitting)
        raise UsageError(f"Name the library to read. These are on this computer: {paths}.")
    return fitting[0]


def none_found() -> str:
    advice = "".join(f"; {each.export_first}" for each in all_programs() if each.export_first)
    return f"No DJ library was found in the usual places. Choose one{advice}."


def library_suffixes() -> list[str]:
    return sorted({suffix for each in all_programs() for suffix in each.suffixes})


def is_dj_library(path: Path) -> bool:
    """Whether a dropped path is a library. A folder of music with an NML in it is not."""
    suffix = path.suffix.lower()
    if suffix == ".nml" or suffix in (*AUDIO_SUFFIXES, *PLAYLIST_SUFFIXES):
        return suffix == ".nml"
    return is_library(path) and not (path / "collection.nml").exists()


def plays_stem_files(program: str) -> bool:
    return writer_for(program).plays_stem_files


def output_for(
    target: str,
    output: Output,
    format: str | None = None,
    stems: Sequence[str] = (),
    two_stems: str | None = None,
) -> Output:
    """`output`, with the files that suit the target program unless others are named."""
    plays_stem_files = writer_for(target).plays_stem_files
    if format is None:
        format = "stem" if plays_stem_files and not (stems or two_stems) else "flac"
    is_stem_file = FORMATS[format].one_file
    if is_stem_file and not plays_stem_files:
        title = PROGRAMS[target].title
        raise UsageError(f"{title} cannot play a Stem file's stems; choose flac or aiff.")
    names = tuple(dict.fromkeys(_PARTS.get(name.lower(), name.lower()) for name in stems))
    if not is_stem_file and not two_stems and set(names) in (set(), {"vocals", "no_vocals"}):
        names, two_stems = (), "vocals"
    is_named = is_stem_file or output.filename != Output.filename
    return replace(
        output,
        format=format,
        stems=() if "all" in names else names,
        two_stems=two_stems and _PARTS.get(two_stems.lower(), two_stems).removeprefix("no_"),
        filename=output.filename if is_named else _PART_FILENAME,
        depth="int24" if output.depth == "float32" else output.depth,
        for_players=not is_stem_file,
    )


class Conversion:
    """Playlists to convert. Making one only finds their tracks. Raises UsageError or BadInput."""

    def __init__(
        self, library: Library, playlists: Iterable[Playlist], destination: Destination
    ) -> None:
        self.plan = plan_conversion(library, playlists, destination)
        self.tracks, self.warnings = self.plan.tracks, self.plan.warnings

    def heading(self) -> str:
        """Says where the program will look for the files, unless their paths are relative."""
        name, text = self.plan.destination.program, f"Making stems from {self.plan.library.path}."
        if writer_for(name).has_relative_paths:
            return text
        return f"{text} {PROGRAMS[name].title} will look for them in {self._folder_as_seen()}"

    def fitted(self, output: Output) -> Output:
        """`output`, with names that keep each path within the program's limit."""
        name, folder = self.plan.destination.program, self._folder_as_seen()
        if not (limit := writer_for(name).max_path):
            return output
        if (room := limit - len(folder) - 1) < _SHORTEST_NAME:
            raise UsageError(
                f"{PROGRAMS[name].title} takes paths of up to {limit} characters, and {folder} "
                "leaves too few for the names; choose a shorter folder."
            )
        return replace(output, max_name=room)

    def marks(self) -> dict[Path, Marks]:
        """The DJ's grids and cues by source, on our clock. `write` names the damaged ones."""
        marks = {}
        for key, source in self.plan.files.items():
            with suppress(BadInput, ValueError, OSError):
                marks[source] = self.plan.marks(key)
        return marks

    def write(
        self,
        results: Iterable[Result],
        cancel: Event | None = None,
        corrections: Mapping[Path, Correction] | None = None,
        *,
        dry_run: bool = False,
    ) -> Report:
        """Write what the program imports, or update it. A track without a result keeps its slot."""
        from stemsep.conversion.playlists import write_playlists  # it is slow to import

        corrected = all_corrections() | dict(corrections or {})
        return write_playlists(self.plan, results, cancel, corrected, dry_run=dry_run)

    def _folder_as_seen(self) -> str:
        plan, writer = self.plan, writer_for(self.plan.destination.program)
        return str(
            plan.location if writer.names_boot_volume else plan.volumes.unnamed(plan.location)
        )


def with_update(result: Result, updates: Updates) -> Result:
    """A track's result, with what its conversion has changed."""
    if not (update := updates.get(str(result.input))):
        return result
    return replace(
        result,
        updated=list(dict.fromkeys([*result.updated, *update.updated])),
        conflicts=list(dict.fromkeys([*result.conflicts, *update.conflicts])),
        warnings=[*result.warnings, *update.warnings],
    )


def _listed(entries: Iterable[Path | str], out: Path) -> Iterator[tuple[str, tuple[str, ...]]]:
    """The key of each track, and its subfolder if it was found in a folder."""
    for entry in entries:
        if isinstance(entry, str):
            yield key_for(entry), ()
        elif os.path.isdir(entry):  # noqa: PTH112
            for track in find_tracks([entry], out):
                yield key_for(os.path.normpath(track.path)), track.subfolder
        else:
            yield key_for(os.path.normpath(entry)), ()
