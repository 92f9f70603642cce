"""`stemsep library`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from stemsep.app.settings import load_settings
from stemsep.cli import flags
from stemsep.cli.choices import FLAGS, only, refuse_idle_flags, with_some_settings
from stemsep.cli.console import print_lines, say
from stemsep.cli.garbage import few_collections
from stemsep.errors import UsageError, counted
from stemsep.registry import PROGRAMS, targets
from stemsep.settings.options import Settings

if TYPE_CHECKING:
    from stemsep.app.libraries import Library, Playlist

app = typer.Typer(
    help="Take playlists from a DJ program, and give them back as stems with their cues.",
    no_args_is_help=True,
)

Source = Annotated[
    Path | None,
    Argument(
        metavar="[PATH]",
        help=f"A library of {', '.join(each.title for each in PROGRAMS.values())}; "
        "a folder; or an M3U. Default: the libraries on this computer.",
    ),
]
Names = Annotated[
    list[str] | None,
    Option("-p", "--playlist", metavar="NAME", help="A playlist or a folder; can be repeated."),
]
# convert has its own, or none, whatever the settings file says.
OWN_FLAGS = {"format", "flac", "mp3", "mp3_preset", "float32", "residual"}
OWN_FLAGS |= {"stems", "two_stems", "other_method", "analyze"}


@app.command("list")
def list_playlists(path: Source = None, as_json: flags.Json = False) -> None:
    """Show a library's playlists, by the names that convert takes."""
    from stemsep.app import libraries

    if path:
        library = libraries.open_library(path, load_settings().out)
        for warning in library.warnings:
            _warn(warning)
        if as_json:
            return print(json.dumps(_document(library)))
        say(_heading(library))
        return print_lines(_lines(library)) if library.playlists else None
    if not (found := libraries.libraries_here(_warn)):
        say(libraries.none_found())
    if as_json:
        return print(json.dumps({"libraries": [*map(_document, found)]}))
    for library in found:
        print_lines([_heading(library), *_lines(library)])
    return None


@app.command()
@with_some_settings(FLAGS - OWN_FLAGS, format="stem")
def convert(
    settings: Settings,
    context: typer.Context,
    path: Source = None,
    playlist: Names = None,
    everything: Annotated[bool, Option("--all", help="Every playlist.")] = False,
    program: Annotated[
        str | None,
        Option(
            "--for",
            metavar=f"[{'|'.join(targets())}]",
            autocompletion=lambda: list(targets()),
            help="Default: the library's own program.",
        ),
    ] = None,
    stems: Annotated[
        list[str] | None,
        Option(
            metavar="STEM,...",
            help="A file for each, as in drums,acapella or all. Default: a Stem file for Traktor "
            "and Mixxx, and otherwise acapella,instrumental.",
        ),
    ] = None,
    two_stems: Annotated[
        str | None, Option(metavar="STEM", help="A file of STEM, and one of all the rest.")
    ] = None,
    format: Annotated[str | None, flags.format_option("Of those. Default: flac.")] = None,
    flac: Annotated[bool, Option("--flac", help="The same as --format flac.")] = False,
    mp3: Annotated[bool, Option("--mp3", help="The same as --format mp3.")] = False,
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="OLD=NEW", help="The library's folder OLD is NEW on this machine."),
    ] = None,
    seen_as: Annotated[
        str | None,
        Option("--as", metavar="PATH", help="The output folder as the DJ program will see it."),
    ] = None,
    mp3_offset: Annotated[
        float | None,
        Option(metavar="MS", help="Move every MP3's cues this much earlier. Default: by header."),
    ] = None,
    aac_offset: Annotated[
        float | None, Option(metavar="MS", help="Likewise for every AAC file's cues.")
    ] = None,
    output_offset: Annotated[
        float | None,
        Option(metavar="MS", help="Move cues this much later in new files. Default: by program."),
    ] = None,
    analyze: Annotated[
        bool | None,
        Option("--analyze/--no-analyze", help="Find a missing grid or key. Default: yes."),
    ] = None,
    section_cues: Annotated[
        bool, Option("--section-cues", help="Mark vocals and breaks with hot cues, on free pads.")
    ] = False,
    linked: Annotated[
        bool,
        Option(
            "--linked",
            help="Experimental: link the stems to the original tracks, as Traktor 4 does. "
            "This edits the collection; 'stemsep library unlink' undoes it.",
        ),
    ] = False,
    linked_folder: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where Traktor keeps those. Default: as its settings say."),
    ] = None,
    force: flags.Force = False,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
) -> None:
    """Separate playlists, and write what a DJ program needs to import them with cues and grids."""
    from stemsep.app import libraries
    from stemsep.app.session import Session
    from stemsep.cli.batch import Run
    from stemsep.cli.commands.converter import export, link

    with few_collections():
        if path:
            library = libraries.open_library(path, settings.out)
        else:
            library = libraries.library_with(playlist or [], _warn)
    target = (program or library.program).lower()
    names = [name.strip() for given in stems or () for name in given.split(",") if name.strip()]
    format = only([format, "flac" if flac else None, "mp3" if mp3 else None])
    output = libraries.output_for(target, settings.output, format, names, two_stems)
    refuse_idle_flags(output, context.params)
    if analyze is not None:  # a Stem file's record holds it
        output = replace(output, analyze=analyze)
    if linked and section_cues:
        raise UsageError("Linked stems have the cues of your own track; leave out --section-cues.")
    if linked_folder and not linked:
        raise UsageError("--linked-folder is for linked stems; add --linked.")
    if linked and not (library.program == target == "traktor" and output.one_file):
        raise UsageError("--linked takes Traktor's own collection, and makes Stem files for it.")
    destination = libraries.Destination(
        target,
        settings.out,
        _pairs(maps),
        seen_as,
        *(mp3_offset, aac_offset, output_offset),
        analyze=analyze is not False,
        tempo_range=output.tempo_range,
        key_notation=output.key_notation,
        model_folder=settings.runtime.repo,
        section_cues=section_cues,
        is_named=not linked,
    )
    playlists = _chosen(library, playlist, everything)
    with few_collections():
        conversion = libraries.Conversion(library, playlists, destination)
    for warning in conversion.warnings:
        _warn(warning)
    settings = replace(settings, output=conversion.fitted(output))
    with Session(settings.runtime, say) as session:
        run = Run(session, settings, force, dry_run, as_json, verbose)
        failed = link(run, conversion, linked_folder) if linked else export(run, conversion)
    raise typer.Exit(int(failed))


@app.command()
def unlink(
    nml: Annotated[
        Path | None, Argument(metavar="[NML]", help="Default: the newest Traktor's collection.")
    ] = None,
    playlist: Names = None,
) -> None:
    """Undo convert --linked, for some playlists or for all. Traktor's own stems stay."""
    from stemsep.app import linking

    path, undone = linking.unlink(nml, playlist)
    for warning in undone.warnings:
        _warn(warning)
    backup = f" The collection as it was is in {undone.backup}." if undone.backup else ""
    say(f"Unlinked the stems of {counted(undone.tracks, 'track')} in {path}.{backup}")


def _warn(text: str) -> None:
    say(text, "warning")


def _pairs(maps: list[str] | None) -> list[tuple[str, Path]]:
    found = []
    for text in maps or ():
        old, _, new = (part.strip() for part in text.partition("="))
        if not old or not new:
            example = "--map 'D:\\Music=/mnt/music'"
            raise UsageError(f"--map takes OLD=NEW, as in {example}, not '{text}'.")
        found.append((old, Path(new)))
    return found


def _chosen(library: "Library", names: list[str] | None, everything: bool) -> "list[Playlist]":
    if names and everything:
        raise UsageError("Choose either --playlist or --all, not both.")
    if names:
        return library.select(names)
    if not library.playlists and library.entries and not everything:
        raise UsageError(f"{library.path} has no playlists; --all takes all its tracks.")
    if everything or len(library.playlists) <= 1:  # an exported playlist needs no name
        return library.everything()
    raise UsageError("Choose --playlist NAME or --all; 'stemsep library list' shows the names.")


def _document(library: "Library") -> dict[str, Any]:
    playlists = [
        {"name": each.name, "path": each.path, "smart": each.smart, "tracks": len(each.keys)}
        for each in library.playlists
    ]
    about = {"file": str(library.path), "program": library.program or None}
    return about | {"tracks": len(library.entries), "playlists": playlists}


def _heading(library: "Library") -> str:
    name = f"{library.title}, " if library.title else ""
    tracks, playlists = len(library.entries), len(library.playlists)
    return f"{name}{library.path}: {counted(tracks, 'track')}, {counted(playlists, 'playlist')}"


def _lines(library: "Library") -> list[str]:
    return [
        f"{'smart' if each.is_unknown else len(each.keys):>6}  {each.name}"
        for each in library.playlists
    ]
