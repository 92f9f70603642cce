"""The commands, and the exit status."""

import io
import os
import signal
import sys

import typer

from stemsep.cli import amd, cache, doctor, models, separate, stem_files, traktor
from stemsep.cli.console import say
from stemsep.errors import Cancelled, StemsepError, UsageError

INTERRUPTED = 130

app = typer.Typer(
    help="Split music into drums, bass, other and vocals.\n\n"
    "'stemsep SONG' is short for 'stemsep separate SONG'; see 'stemsep separate --help'.",
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(separate.separate)
app.command()(separate.watch)
app.add_typer(traktor.app, name="traktor")
app.command()(stem_files.pack)
app.command()(stem_files.unpack)
app.command()(stem_files.inspect)
app.add_typer(models.app, name="models")
app.command()(doctor.doctor)
app.command()(amd.setup)
app.command("compile")(amd.compile_model)
app.command()(doctor.bench)
app.add_typer(cache.app, name="cache")


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("stemsep", version("stemsep"))
        raise typer.Exit


@app.callback()
def common(
    version: bool = typer.Option(
        False, "--version", callback=show_version, is_eager=True, help="Show the version and exit."
    ),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    # A name that the console cannot show must not end a batch.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # NumPy multiplies no large matrices here, yet its threads would spin on every core at import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(_with_command(sys.argv[1:] if arguments is None else arguments), prog_name="stemsep")
    except StemsepError as error:
        say(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except (KeyboardInterrupt, Cancelled):
        sys.exit(INTERRUPTED)


def _with_command(arguments: list[str]) -> list[str]:
    commands = [
        each.name or each.callback.__name__ for each in app.registered_commands if each.callback
    ]
    groups = [each.name for each in app.registered_groups]
    own_flags = ["-h", "--help", "--version", "--install-completion", "--show-completion"]
    if not arguments or arguments[0] in (*commands, *groups, *own_flags):
        return arguments
    return ["separate", *arguments]
