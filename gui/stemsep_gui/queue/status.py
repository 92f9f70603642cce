"""Describes a row in words: its state, what it makes, and what is known of its track."""

from dataclasses import dataclass
from typing import NamedTuple

from stemsep.app.tracks import stem_title
from stemsep.errors import counted
from stemsep_gui.look.theme import Ink
from stemsep_gui.look.words import clock, for_the_window, tempo, time_left, turned_down
from stemsep_gui.preferences import Preferences, kind_of, kinds, quality_of
from stemsep_gui.queue.row import Row, State

STAGES = {"download": "Starting", "decode": "Reading", "separate": "Separating", "write": "Writing"}
ESTIMATE = " (est.)"
STATE_WORDS = {"ready", "missing", "paused", *State, *(word.lower() for word in STAGES.values())}


@dataclass(frozen=True)
class Status:
    word: str
    ink: str
    icon: str = ""
    note: str = ""
    share: float | None = None  # of the present stage, while there is one


class Product(NamedTuple):
    what: str
    quality: str


def status_of(row: Row) -> Status:
    match row.state:
        case State.WORKING:
            return _working(row)
        case State.DONE if row.missing:
            return Status("Missing", Ink.ACCENT, "warning", _absence(row))
        case State.DONE if row.warnings:
            note = _brief(row, " ".join(row.warnings))
            return Status("Ready", Ink.ACCENT, "warning", _after_change(row, note))
        case State.DONE:
            return Status("Ready", Ink.GOOD, "done", _after_change(row, _levels(row)))
        case State.FAILED:
            cause = row.problem.cause if row.problem else ""
            return Status("Failed", Ink.BAD, "failed", _brief(row, cause))
        case State.CANCELLED:
            return Status("Cancelled", Ink.FAINT, "off")
    return Status("Waiting", Ink.FAINT, "waiting")


def state_words(row: Row) -> set[str]:
    """The words for a row's state that a search finds. "separating" holds for every stage."""
    word = status_of(row).word.lower()
    return {word, "separating"} if row.state == State.WORKING else {word, row.state}


def product_of(row: Row, preferences: Preferences) -> Product:
    """The files that a finished row has, or those that any other row would get."""
    if row.state == State.DONE:
        qualities = [row.stem_file_quality, row.files_quality]
        return Product(_outputs(row), ", ".join(dict.fromkeys(filter(None, qualities))))
    started_with = row.started_with if row.state == State.WORKING else None
    settings = started_with or preferences.for_track(row)
    kind, output = kind_of(settings), settings.output
    format = output.codec if output.one_file else output.format
    two = output.two_stems
    what = f"{two.capitalize()} + the rest" if two and two.lower() != "vocals" else kinds()[kind]
    what = ", ".join(map(stem_title, output.stems)) or what
    return Product(what, f"{quality_of(settings)} · {format.upper()}")


def explanation(row: Row) -> str:
    """The row's tooltip: what does not fit in its cells."""
    lines = [str(row.source), status_of(row).note, row.analysis_problem]
    if row.state == State.DONE:
        lines.append(_outputs(row))
    if found := row.found:
        used = {"tempo": found.bpm and not row.own_bpm, "key": found.key and not row.own_key}
        parts = [name for name, is_used in used.items() if is_used]
        lines.append(f"stemsep estimated the {' and '.join(parts)}." if parts else "")
        lines.append("" if row.key else for_the_window(found.key_problem))
        lines.append("" if row.beat_grid else found.note)
    return "\n".join(filter(None, lines))


def facts(row: Row) -> list[str]:
    about = row.about
    length = clock(round(about.seconds)) if about.seconds else ""
    bpm = f"{tempo(row.bpm)} BPM{'' if row.own_bpm else ESTIMATE}" if row.bpm else ""
    key = f"{row.key}{'' if row.own_key else ESTIMATE}" if row.key else ""
    return [each for each in (about.artist, length, bpm, key) if each]


def spoken(row: Row) -> str:
    """The whole row, for a screen reader."""
    status = status_of(row)
    is_plain = row.state == State.DONE and not (row.missing or row.warnings or row.change)
    note = _outputs(row) if is_plain else status.note
    return ", ".join(filter(None, [row.title, *facts(row), status.word, note]))


def _after_change(row: Row, note: str) -> str:
    return ". ".join(filter(None, [row.change, note]))


def _working(row: Row) -> Status:
    now = row.progress
    share = min(now.done / now.total, 1) if now and now.total else 0
    if row.paused:
        return Status("Paused", Ink.DIM, note=f"{share:.0%}", share=share)
    note = f"{share:.0%}" if share else ""
    if row.seconds_left is not None:
        note = " · ".join(filter(None, [note, time_left(row.seconds_left)]))
    return Status(STAGES[now.stage] if now else "Starting", Ink.ACCENT, note=note, share=share)


def _outputs(row: Row) -> str:
    parts = ["Stem file"] if row.stem_file else []
    if files := row.files:
        format = next(iter(files.values())).suffix[1:].upper()
        what = "Acapella + instrumental" if "no_vocals" in files else counted(len(files), "stem")
        what = stem_title(*files) if len(files) == 1 else what
        parts.append(f"{what} ({format})")
    return ", ".join(parts)


def _levels(row: Row) -> str:
    """How far its files were turned down, so that none clips."""
    gains = {"Stem file": row.gain} if row.stem_file else {}
    gains |= {"Other files": row.files_gain} if row.files else {}
    lowered = [
        f"{name} {turned_down(gain)}" if len(gains) > 1 else turned_down(gain)
        for name, gain in gains.items()
        if gain < 1
    ]
    return _brief(row, ". ".join(lowered))


def _absence(row: Row) -> str:
    first, *others = sorted(path.name for path in row.missing)
    names = f"{first} and {len(others)} more were" if others else f"{first} was"
    return f"{names} moved or deleted."


def _brief(row: Row, text: str) -> str:
    """Shortens a message for the row, with "it" in place of the track's path."""
    text = text.replace(str(row.source), "it")
    return text[:1].upper() + text[1:]
