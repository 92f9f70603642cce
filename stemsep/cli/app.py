"""The commands, and the exit status."""

import io
import os
import signal
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from stemsep.cli import amd, cache, doctor, models, separate, stem_files, traktor
from stemsep.cli.console import say
from stemsep.errors import Cancelled, StemsepError, UsageError

INTERRUPTED = 130


class SeparateByDefault(TyperGroup):
    """Done while parsing, so that shell completion knows the short form too."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        own_flags = [flag for option in self.get_params(ctx) for flag in option.opts]
        if args and args[0] not in (*self.commands, *own_flags):
            args = ["separate", *args]
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=SeparateByDefault,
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
        app(arguments, prog_name="stemsep")  # given None, it expands wildcards on Windows
    except StemsepError as error:
        say(str(error), "error")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except (KeyboardInterrupt, Cancelled):
        sys.exit(INTERRUPTED)
