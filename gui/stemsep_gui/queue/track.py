"""One row of the queue."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from stemsep.audio.tags import Tags
from stemsep.progress import Progress
from stemsep_gui.background import Problem
from stemsep_gui.queue.about import About


class State(StrEnum):
    WAITING = "waiting"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


@dataclass(eq=False)
class Track:
    source: Path
    subfolder: tuple[str, ...] = ()  # the output mirrors it
    about: About = field(default_factory=About)
    state: State = State.WAITING
    kind: str | None = None  # what to write, if not what the settings say
    folder: Path | None = None  # where to, likewise
    known_tags: Tags = field(default_factory=Tags)  # from Traktor's collection
    problem: Problem | None = None
    warnings: list[str] = field(default_factory=list)

    entry: str | None = None  # its name in the stem store, which may have let it go since
    stem_file: Path | None = None
    gain: float = 1.0  # of the Stem file against its source
    files: dict[str, Path] = field(default_factory=dict)  # separate stems, by name
    clips: dict[str, Path] = field(default_factory=dict)  # single stems written for dragging

    # These last only while the window is open.
    force: bool = False
    paused: bool = False
    progress: Progress | None = None
    seconds_left: float | None = None

    @property
    def title(self) -> str:
        return self.about.title or self.source.stem.removesuffix(".stem")

    @property
    def output(self) -> Path | None:
        """A file to show in its folder."""
        return self.stem_file or next(iter(self.files.values()), None)

    @property
    def unseparated(self) -> float:
        """The seconds of audio that the network has yet to see."""
        now = self.progress if self.state == State.WORKING else None
        if now and now.stage in ("separate", "write"):
            return now.total - now.done if now.stage == "separate" else 0
        return self.about.seconds or 0
