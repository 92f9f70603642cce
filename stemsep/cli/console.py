"""Messages for people. They go to standard error, so that standard output stays data."""

from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from rich.console import Console

STYLES = {"note": "", "warning": "yellow", "error": "red"}


@cache
def console() -> "Console":
    from rich.console import Console

    # Paths and tags are text, never markup.
    return Console(stderr=True, markup=False, emoji=False, highlight=False)


def say(message: str, kind: Literal["note", "warning", "error"] = "note") -> None:
    prefix = "" if kind == "note" else f"{kind.capitalize()}: "
    console().print(prefix + printable(message), style=STYLES[kind], soft_wrap=True)


def printable(text: str) -> str:
    """Keeps control characters in a file's name or tags from steering the terminal."""
    return text.translate({code: "?" for code in (*range(32), *range(127, 160)) if code != 10})
