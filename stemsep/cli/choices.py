"""The flags that choose settings, written once for every command that separates."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from stemsep.cli import flags
from stemsep.cli.console import say
from stemsep.errors import UsageError
from stemsep.jobs.settings import load_settings
from stemsep.options import ClipMode, Format, Preset, Residual


def _choice(*names: str, help: str, hidden: bool = False) -> Any:
    return Option(*names, help=help, hidden=hidden, case_sensitive=False)


def _flags(
    out: Annotated[
        Path | None,
        Option("-o", "--out", metavar="DIR", help="Stems go in DIR/MODEL. Default: separated."),
    ] = None,
    filename: Annotated[
        str | None,
        Option(
            metavar="TEMPLATE",
            help="Default: {track}/{stem}.{ext}. Also {trackext}, and tags such as {artist}.",
        ),
    ] = None,
    preset: Annotated[
        Preset | None, _choice(help="Speed against quality. Default: balanced.")
    ] = None,
    model: flags.Name = None,
    two_stems: Annotated[
        str | None, Option(metavar="STEM", help="Write only STEM and no_STEM.")
    ] = None,
    stems: Annotated[
        list[str] | None, Option(metavar="STEM,...", help="Write only these stems.")
    ] = None,
    format: Annotated[Format | None, _choice("--format", help="Default: wav.")] = None,
    flac: Annotated[bool, Option("--flac", help="The same as --format flac.")] = False,
    mp3: Annotated[bool, Option("--mp3", help="The same as --format mp3.")] = False,
    mp3_bitrate: Annotated[int | None, Option(metavar="KBPS", help="Default: 320.")] = None,
    int16: Annotated[bool, Option("--int16", help="16-bit stems, whatever the source.")] = False,
    int24: Annotated[bool, Option("--int24", help="24-bit stems, whatever the source.")] = False,
    float32: Annotated[bool, Option("--float32", help="Float stems, which never clip.")] = False,
    clip_mode: Annotated[
        ClipMode | None, _choice(help="rescale (default): one gain for all if any would clip.")
    ] = None,
    residual: Annotated[
        Residual | None, _choice(help="The stem that makes the sum exact. Default: other.")
    ] = None,
    overlap: Annotated[float | None, Option(help="Between segments. Default: 0.25.")] = None,
    shifts: Annotated[
        int | None, Option(help="Average this many passes, at fixed offsets.")
    ] = None,
    device: flags.Device = None,
    precision: flags.PrecisionFlag = None,
    jobs: Annotated[
        int | None, Option("-j", "--jobs", help="Segments at once on the CPU; 0 fits the machine.")
    ] = None,
    repo: flags.Repo = None,
    other_method: Annotated[
        Literal["add", "none", "minus"] | None, _choice(help="Demucs's.", hidden=True)
    ] = None,
    mp3_preset: Annotated[int | None, Option(hidden=True)] = None,
    segment: Annotated[float | None, Option(hidden=True)] = None,
    no_split: Annotated[bool, Option("--no-split", hidden=True)] = False,
    sig: Annotated[str | None, Option("-s", "--sig", hidden=True)] = None,
) -> None:
    """Only its parameters matter. One that is named as a setting is that setting's flag."""


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these flags, and passes it their outcome as `settings`."""
    shared = inspect.signature(_flags).parameters
    own = dict(inspect.signature(command).parameters)
    del own["settings"]

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in shared}
        command(settings=load_settings(_overrides(given)), **arguments)

    merged = [each.replace(kind=each.KEYWORD_ONLY) for each in (*shared.values(), *own.values())]
    run.__dict__["__signature__"] = inspect.Signature(merged)
    return run


def _overrides(given: dict[str, Any]) -> dict[str, Any]:
    formats = [given["format"], *(name for name in ("flac", "mp3") if given.pop(name))]
    depths = [name for name in ("int16", "int24", "float32") if given.pop(name)]
    given |= {"format": _only(formats), "depth": _only(depths)}
    given["stems"] = ",".join(given["stems"]) if given["stems"] else None
    _translate_demucs(given)
    return given


def _translate_demucs(given: dict[str, Any]) -> None:
    method = given.pop("other_method")
    if method == "minus":
        raise UsageError(
            "--other-method minus is not needed: the stems add up to the source, "
            "so no_STEM is the source minus STEM already."
        )
    if method == "none" and given["two_stems"]:
        given["stems"], given["two_stems"] = given["two_stems"], None
    if given.pop("no_split"):
        raise UsageError("--no-split cannot work: the network takes segments of one fixed length.")
    if given.pop("sig"):
        raise UsageError("--sig is not supported; name a model with -n, as --list-models shows it.")
    if given.pop("segment") is not None:
        say("--segment is ignored: segments have the length that the model was trained on.")
    if given.pop("mp3_preset") is not None:
        say("--mp3-preset is ignored: the encoder runs at its default quality.")


def _only(choices: Iterable[str | None]) -> str | None:
    chosen = list(dict.fromkeys(filter(None, choices)))
    if len(chosen) > 1:
        raise UsageError(f"Choose either {chosen[0]} or {chosen[1]}, not both.")
    return chosen[0] if chosen else None
