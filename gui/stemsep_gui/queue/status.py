"""A track's state in words."""

from dataclasses import dataclass

from stemsep_gui.look.theme import Ink
from stemsep_gui.look.words import clock, counted, tempo, time_left
from stemsep_gui.queue.track import State, Track

STAGES = {"download": "Starting", "decode": "Reading", "separate": "Separating", "write": "Writing"}


@dataclass(frozen=True)
class Status:
    word: str
    ink: str
    icon: str = ""
    note: str = ""
    share: float | None = None  # of the present stage, while there is one


def status_of(track: Track) -> Status:
    match track.state:
        case State.WORKING:
            return _working(track)
        case State.DONE if track.warnings:
            return Status("Ready", Ink.ACCENT, "warning", _brief(track, " ".join(track.warnings)))
        case State.DONE:
            return Status("Ready", Ink.GOOD, "done", _outputs(track))
        case State.FAILED:
            cause = track.problem.cause if track.problem else ""
            return Status("Failed", Ink.BAD, "failed", _brief(track, cause))
        case State.CANCELLED:
            return Status("Cancelled", Ink.FAINT, "off")
    return Status("Waiting", Ink.FAINT, "waiting")


def facts(track: Track) -> list[str]:
    about = track.about
    length = clock(round(about.seconds)) if about.seconds else ""
    bpm = f"{tempo(track.bpm)} BPM" if track.bpm else ""
    return [each for each in (about.artist, length, bpm, track.key) if each]


def spoken(track: Track) -> str:
    """The whole row, for a screen reader."""
    status = status_of(track)
    return ", ".join(filter(None, [track.title, *facts(track), status.word, status.note]))


def _working(track: Track) -> Status:
    now = track.progress
    share = min(now.done / now.total, 1) if now and now.total else 0
    if track.paused:
        return Status("Paused", Ink.DIM, note=f"{share:.0%}", share=share)
    note = f"{share:.0%}" if share else ""
    if track.seconds_left is not None:
        note = " · ".join(filter(None, [note, time_left(track.seconds_left)]))
    return Status(STAGES[now.stage] if now else "Starting", Ink.ACCENT, note=note, share=share)


def _outputs(track: Track) -> str:
    parts = ["Stem file"] if track.stem_file else []
    if files := track.files:
        format = next(iter(files.values())).suffix[1:].upper()
        what = "Acapella + instrumental" if "no_vocals" in files else counted(len(files), "stem")
        parts.append(f"{what} ({format})")
    return ", ".join(parts)


def _brief(track: Track, text: str) -> str:
    """The row already says which file it is."""
    text = text.replace(str(track.source), "it")
    return text[:1].upper() + text[1:]
