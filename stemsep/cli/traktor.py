"""`stemsep traktor`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from stemsep.cli import flags
from stemsep.cli.choices import FLAGS, with_some_settings
from stemsep.cli.console import printable, say
from stemsep.errors import StemsepError, UsageError
from stemsep.progress import Watcher
from stemsep.settings.file import Settings

if TYPE_CHECKING:
    from stemsep.dj.traktor.collection import Collection, Playlist
    from stemsep.jobs.library.playlist_export import Written

app = typer.Typer(help="Turn Traktor playlists into Stem files.", no_args_is_help=True)

Nml = Annotated[
    Path | None,
    Argument(
        metavar="[NML]",
        help="A collection or an exported playlist. Default: the newest Traktor's collection.",
    ),
]
_OTHER_FORMATS = {"format", "flac", "mp3", "mp3_bitrate", "mp3_preset", "float32", "residual"}
_SOME_STEMS = {"stems", "two_stems", "other_method"}


@app.command("list")
def list_playlists(nml: Nml = None, as_json: flags.Json = False) -> None:
    """Show the playlists, by the names that convert takes."""
    from stemsep.dj.traktor.collection import read_collection

    collection = read_collection(nml)
    if as_json:
        playlists = [
            {"name": each.name, "path": each.path, "smart": each.smart, "tracks": len(each.keys)}
            for each in collection.playlists
        ]
        document = {"file": str(collection.path), "tracks": len(collection.entries)}
        return print(json.dumps(document | {"playlists": playlists}))
    tracks, playlists_found = len(collection.entries), len(collection.playlists)
    say(f"{collection.path}: {_count(tracks, 'track')}, {_count(playlists_found, 'playlist')}")
    for playlist in collection.playlists:
        print(printable(f"{'smart' if playlist.smart else len(playlist.keys):>6}  {playlist.name}"))
    return None


@app.command()
@with_some_settings(FLAGS - _OTHER_FORMATS - _SOME_STEMS, format="stem")
def convert(
    settings: Settings,
    nml: Nml = None,
    playlist: Annotated[
        list[str] | None,
        Option("-p", "--playlist", metavar="NAME", help="A playlist or a folder; can be repeated."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every playlist.")] = False,
    maps: Annotated[
        list[str] | None,
        Option("--map", metavar="OLD=NEW", help="Traktor's folder OLD is NEW on this machine."),
    ] = None,
    seen_as: Annotated[
        str | None, Option("--as", metavar="PATH", help="The output folder as Traktor will see it.")
    ] = None,
    mp3_offset: Annotated[
        float | None,
        Option(metavar="MS", help="Move every MP3's cues this much earlier. Default: by header."),
    ] = None,
    force: flags.Force = False,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
) -> None:
    """Make Stem files of playlists, an NML with their cues and grids, and M3U8 files for Mixxx."""
    from stemsep.cli.batch import Run
    from stemsep.cli.interrupts import interruptible
    from stemsep.dj.traktor.collection import read_collection
    from stemsep.jobs.library.conversion import Destination, plan_conversion
    from stemsep.jobs.library.playlist_export import write_playlists

    destination = Destination(settings.out, [*map(_pair, maps or ())], seen_as, mp3_offset)
    collection = read_collection(nml)
    conversion = plan_conversion(collection, _chosen(collection, playlist, everything), destination)
    for warning in conversion.warnings:
        say(warning, "warning")
    if not conversion.tracks:
        raise StemsepError(f"The chosen playlists of {collection.path} hold no tracks to convert.")
    say(f"Reading {collection.path}. Traktor will look for the Stem files in {conversion.location}")
    with Run(settings, force=force, as_json=as_json, verbose=verbose) as run:
        results = (run.preview if dry_run else run.separate)(conversion.tracks)
    failed = [result.status == "failed" for result in results]
    if not dry_run and not all(failed):
        written = interruptible(
            lambda cancel: write_playlists(conversion, results, Watcher(cancel=cancel))
        )
        failed += map(bool, written.errors)
        _tell(written, as_json)
    raise typer.Exit(int(any(failed)))


def _pair(text: str) -> tuple[str, Path]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not old or not new:
        raise UsageError(f"--map takes OLD=NEW, as in --map 'D:\\Music=/mnt/music', not '{text}'.")
    return old, Path(new)


def _chosen(
    collection: "Collection", names: list[str] | None, everything: bool
) -> "list[Playlist]":
    if names and everything:
        raise UsageError("Choose either --playlist or --all, not both.")
    if names:
        return collection.select(names)
    if everything or len(collection.playlists) <= 1:  # an exported playlist needs no name
        return collection.everything()
    raise UsageError("Choose --playlist NAME or --all; 'stemsep traktor list' shows the names.")


def _tell(written: "Written", as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(written), default=str))
    for error in written.errors:
        say(error, "error")
    if written.m3u8:
        more = f" and {len(written.m3u8) - 1} more" if len(written.m3u8) > 1 else ""
        say(f"For Mixxx: {written.m3u8[0]}{more}")
    if written.nml:
        say(f"For Traktor: {written.nml}, with {_count(written.new_tracks, 'new track')}")
        say("In Traktor, right-click Playlists, choose Import Playlist, and pick that file.")
    else:
        say("There is nothing new for Traktor.")
    if written.earlier:
        names = ", ".join(path.name for path in written.earlier)
        say(f"Earlier tracks are in {names}: import that first, unless you have already.")


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
