"""`stemsep separate`, the default command."""

import time
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from typer import Option

from stemsep.cli import flags
from stemsep.cli.console import say
from stemsep.cli.models import list_models
from stemsep.errors import BackendError, ModelUnavailable, StemsepError, UsageError
from stemsep.options import (
    PRESETS,
    ClipMode,
    Depth,
    Format,
    Output,
    Preset,
    Residual,
    Runtime,
    Separation,
)
from stemsep.progress import Watcher

Choice = TypeVar("Choice")


def separate(
    tracks: Annotated[list[Path] | None, typer.Argument(metavar="PATH...")] = None,
    out: Annotated[
        Path, Option("-o", "--out", metavar="DIR", help="Stems go in DIR/MODEL.")
    ] = Path("separated"),
    filename: Annotated[
        str, Option(help="Fields: {track}, {trackext}, {stem}, {ext}.")
    ] = Output.filename,
    preset: Annotated[Preset, Option(help="Speed against quality.")] = "balanced",
    name: flags.Name = None,
    two_stems: Annotated[
        str | None, Option(metavar="STEM", help="Write only STEM and no_STEM.")
    ] = None,
    file_format: Annotated[Format | None, Option("--format", help="Default: wav.")] = None,
    flac: Annotated[bool, Option("--flac", help="The same as --format flac.")] = False,
    mp3: Annotated[bool, Option("--mp3", help="The same as --format mp3.")] = False,
    mp3_bitrate: Annotated[int, Option(metavar="KBPS")] = Output.mp3_bitrate,
    int16: Annotated[bool, Option("--int16", help="16-bit stems, whatever the source.")] = False,
    int24: Annotated[bool, Option("--int24", help="24-bit stems, whatever the source.")] = False,
    float32: Annotated[bool, Option("--float32", help="Float stems, which never clip.")] = False,
    clip_mode: Annotated[
        ClipMode, Option(help="rescale gives all stems one gain if any would clip.")
    ] = "rescale",
    residual: Annotated[
        Residual, Option(help="The stem that makes the sum equal the source.")
    ] = "other",
    overlap: Annotated[float | None, Option(help="Between segments. Default: 0.25.")] = None,
    shifts: Annotated[int, Option(help="Average this many passes, at fixed offsets.")] = 0,
    device: flags.Device = None,
    precision: flags.PrecisionFlag = None,
    jobs: Annotated[
        int, Option("-j", "--jobs", help="Segments at once on the CPU; 0 fits the machine.")
    ] = 0,
    repo: flags.Repo = None,
    as_json: flags.Json = False,
    show_models: Annotated[bool, Option("--list-models", help="List the models and exit.")] = False,
) -> None:
    """Split tracks into stems."""
    if show_models:
        return list_models(repo)
    if not tracks:
        raise UsageError("Name at least one track, as in: stemsep song.mp3")
    quality = PRESETS[preset]
    formats: dict[Format, bool] = {"flac": flac, "mp3": mp3}
    if file_format:
        formats[file_format] = True
    depths: dict[Depth, bool] = {"int16": int16, "int24": int24, "float32": float32}
    separation = Separation(
        model=name or quality.model,
        overlap=quality.overlap if overlap is None else overlap,
        shifts=shifts,
        residual=residual,
    )
    output = Output(
        format=_only(formats, "wav"),
        depth=_only(depths, "source"),
        mp3_bitrate=mp3_bitrate,
        clip_mode=clip_mode,
        two_stems=two_stems,
        filename=filename,
    )
    runtime = Runtime(
        device=device or "auto", precision=precision or quality.precision, jobs=jobs, repo=repo
    )

    from stemsep.cli.display import Display
    from stemsep.cli.results import report
    from stemsep.engine.engine import Engine
    from stemsep.jobs.job import Job, Result, run_job

    failed = False
    with Engine(runtime, say) as engine:
        for track in tracks:
            started, hopeless = time.monotonic(), False
            try:
                with Display(track.name) as display:
                    result = run_job(Job(track, out, separation, output), engine, Watcher(display))
            except UsageError:
                raise
            except StemsepError as error:
                seconds = time.monotonic() - started
                result = Result(input=track, status="failed", error=str(error), seconds=seconds)
                failed, hopeless = True, isinstance(error, BackendError | ModelUnavailable)
            report(result, as_json)
            if hopeless:
                break
    raise typer.Exit(int(failed))


def _only(choices: dict[Choice, bool], default: Choice) -> Choice:
    chosen = [choice for choice, given in choices.items() if given]
    if len(chosen) > 1:
        raise UsageError(f"Choose either {chosen[0]} or {chosen[1]}, not both.")
    return chosen[0] if chosen else default
