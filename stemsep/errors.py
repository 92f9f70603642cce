"""The failures that a user can act on, and what to do about them.

A remedy that needs a flag, a button or an argument is data, so that each front end can word it:

    raise StemsepError(f"{path} exists; move it away, or ", Remedy.REPLACE, ".")
"""

from collections.abc import Mapping
from enum import Enum, unique
from threading import Event
from typing import NamedTuple, Self


@unique
class Remedy(Enum):
    """Something that the user can do, worded here for a Python program. `{}` is its subject.

    The other wordings are in `stemsep/cli/remedies.py` and `stemsep_gui/look/remedies.py`.
    """

    REPLACE = "replace it with force=True"
    FORCE = "use force=True"  # after "unless you"
    RESUME = "call it again to go on"
    CHOOSE_OUTPUT_FOLDER = "choose that folder separately"
    CHOOSE_FOUR_STEMS = "choose another format or model, such as preset='studio'"
    USE_MODEL_FOLDER = "name it with Runtime(repo=...)"
    CHECK_MODEL_FOLDER = "check Runtime.repo and STEMSEP_MODEL_DIR"
    NAME_CONFIG = "name its YAML file with Runtime(config=...)"
    LEAVE_CLUSTER = "try it without the cluster"
    MAP_VOLUME = "say where it is, as in '{}=/mnt/music'"
    NAME_FOLDER = "say where the {} machine will see that folder"
    NAME_LINKED_FOLDER = "say where Traktor keeps its stems"
    LIST_PLAYLISTS = "'stemsep library list' shows them"
    OPEN_LIBRARY = "give it to 'stemsep library'"
    GIVE_TEMPO = "give the track's own as from_tempo"
    GIVE_GRID = "give its tempo and first downbeat as from_tempo and downbeat"
    GIVE_KEY = "give the track's own as from_key, or use semitones"
    SET_UP = "run 'stemsep setup' again"
    SET_UP_AMD = "run 'stemsep setup'"
    SET_UP_NVIDIA = "run 'stemsep setup --for nvidia'"
    LIST_GPUS = "'stemsep doctor' lists their numbers"
    COMPILE = "'stemsep compile' does it now"
    RETRY_COMPILE = "'stemsep compile --retry' tries again"
    STOP_COMPILE = "'stemsep compile --stop' ends it"

    def about(self, subject: object) -> "Advice":
        return Advice(self, str(subject))


class Advice(NamedTuple):
    """A remedy and its subject."""

    remedy: Remedy
    subject: str = ""


class Message(str):
    """Text that remembers its remedies. It is joined from texts, remedies, errors and messages.

    `str()` and pickling keep the remedies, and formatting loses them: wrap an error with
    `Message("Cannot go on: ", error)`, never with an f-string.
    """

    parts: tuple[str | Advice, ...]

    def __new__(cls, *pieces: object) -> Self:
        parts: list[str | Advice] = []
        for piece in pieces:
            if isinstance(piece, Remedy | Advice):
                parts.append(Advice(piece) if isinstance(piece, Remedy) else piece)
            else:
                parts += text.parts if isinstance(text := str(piece), Message) else [text]
        message = super().__new__(cls, _joined(parts, {}))
        message.parts = tuple(parts)
        return message

    def __str__(self) -> Self:
        return self


def worded(text: object, wording: Mapping[Remedy, str]) -> str:
    """A message or an error as plain text, with its remedies in a front end's words."""
    return _joined(list(Message(text).parts), wording)


def clause(text: object) -> Message:
    """A message or an error without its full stop, for use inside another sentence."""
    *first, last = Message(text).parts or ("",)
    return Message(*first, last.rstrip(".") if isinstance(last, str) else last)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def _joined(parts: list[str | Advice], wording: Mapping[Remedy, str]) -> str:
    return "".join(
        wording.get(part.remedy, part.remedy.value).format(part.subject)
        if isinstance(part, Advice)
        else part
        for part in parts
    )


class StemsepError(Exception):
    """An expected failure. Its arguments make a `Message` that names the path and the cause."""

    def __str__(self) -> Message:
        return Message(*self.args)

    @property
    def remedies(self) -> list[Remedy]:
        return [part.remedy for part in Message(self).parts if isinstance(part, Advice)]


class UsageError(StemsepError, ValueError):
    """An option has a value that cannot work, whatever the input."""


class BadInput(StemsepError):
    """One file or array cannot be used: it is missing, damaged, too long, or not audio."""


class BackendUnavailable(StemsepError):
    """No back end is left to run the network, so later tracks would fail too."""


class ModelUnavailable(StemsepError):
    """The model cannot be found, downloaded or read, so later tracks would fail too."""


class DiskError(StemsepError):
    """A disk is gone, full or unusable, so later tracks would fail too."""


class NoSpace(DiskError):
    """The disk of the outputs or of the cache is full."""


# What every later track would meet too, so that a whole run stops.
STOPPING = (BackendUnavailable, DiskError, ModelUnavailable)


class Cancelled(Exception):
    """The caller's `cancel` event was set. Nothing partial is left behind."""


def raise_if_cancelled(cancel: Event | None) -> None:
    if cancel is not None and cancel.is_set():
        raise Cancelled
