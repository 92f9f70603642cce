"""Progress: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Self

import rich.progress
from rich.table import Column

from stemsep.cli.console import console, one_line, say
from stemsep.progress import Progress, Stage

VERBS: dict[Stage, str] = {
    "download": "Downloading the model",
    "decode": "Reading",
    "separate": "Separating",
    "write": "Writing",
}
LINE_INTERVAL = 10  # seconds between two plain lines


class BatchDisplay:
    """A row for each track in flight and, if there are several, one for the whole batch."""

    def __init__(
        self, sources: Sequence[Path], seconds: Mapping[Path, float] | None = None
    ) -> None:
        """The time left goes by the `seconds` that need the model, or else by the tracks."""
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)
            ),
            rich.progress.BarColumn(20),
            rich.progress.TextColumn("{task.fields[pace]}", markup=False),
            console=console(),
            transient=True,
            expand=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not console().is_terminal,
        )
        self._total, self._waiting = len(sources), set(sources)
        self._work = dict.fromkeys(sources, 1.0) if seconds is None else seconds
        self._work_left = sum(self._work.values())
        self._whole = self._bar.add_task("All tracks", pace="", visible=self._total > 1)
        self._rows: dict[Path, _Row] = {}
        self._work_done = 0.0  # tracks that fail or are skipped say nothing of the pace
        self._started = self._last_line = time.monotonic()
        self._lock = Lock()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def update(self, source: Path, progress: Progress) -> None:
        now, downloading = time.monotonic(), progress.stage == "download"
        label = VERBS[progress.stage] + ("" if downloading else f" {one_line(source.name)}")
        with self._lock:
            if source not in self._rows:
                self._rows[source] = _Row(self._bar.add_task(label, pace=""))
            row = self._rows[source]
            if progress.stage != row.stage:
                row.stage, row.since = progress.stage, now
                if downloading and self._bar.disable:
                    say(f"{label}, once.")
            if progress.stage == "separate":
                row.share = progress.done / progress.total
            pace, whole = describe_pace(progress, now - row.since), self._show_whole()
            if progress.stage == "decode" and len(self._rows) > 1:
                label, pace = f"Next: {one_line(source.name)}", ""  # it waits for the network
            self._bar.update(
                row.task,
                description=label,
                completed=progress.done,
                total=progress.total,
                pace=pace,
            )
            if self._bar.disable and pace and now - self._last_line >= LINE_INTERVAL:
                self._last_line = now
                say(f"{label}: {pace}" + (f"; all tracks: {whole}" if self._total > 1 else ""))

    def finish(self, source: Path, separated: bool) -> str:
        """Removes a track's bar, and returns its place in the batch to start a line with."""
        with self._lock:
            if source not in self._waiting:
                return ""
            self._waiting.remove(source)
            self._work_left -= (work := self._work.get(source, 0))
            if separated:
                self._work_done += work
            if row := self._rows.pop(source, None):
                self._bar.remove_task(row.task)
            self._show_whole()
            return f"[{self._total - len(self._waiting)}/{self._total}] " if self._total > 1 else ""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Hides the bars while the block prints on standard output, if that is a terminal."""
        if self._bar.disable or not sys.stdout.isatty():
            yield
            return
        with self._lock:
            # On starting again, Rich erases as many lines as it showed last. So it shows none.
            shown = [task.id for task in self._bar.tasks if task.visible]
            for task in shown:
                self._bar.update(task, visible=False)
            self._bar.stop()
            yield
            for task in shown:
                self._bar.update(task, visible=True)
            self._bar.start()

    def _show_whole(self) -> str:
        begun = sum(row.share for row in self._rows.values())
        finished = self._total - len(self._waiting)
        text = f"{finished} of {self._total}"
        under_way = sum(row.share * self._work.get(path, 0) for path, row in self._rows.items())
        # The last tracks may still be encoding, which this pace says nothing of.
        if self._work_done + under_way > 0 and (left := self._work_left - under_way) > 1e-6:
            pace = (time.monotonic() - self._started) / (self._work_done + under_way)
            text += f", about {clock(pace * left)} left"
        self._bar.update(self._whole, completed=finished + begun, total=self._total, pace=text)
        return text


@dataclass
class _Row:
    task: rich.progress.TaskID
    stage: Stage | None = None
    since: float = 0.0
    share: float = 0.0  # that has been through the network


class Display(BatchDisplay):
    """The display of one piece of work. Call it with the progress."""

    def __init__(self, title: str) -> None:
        super().__init__([])
        self._title = Path(title)

    def __call__(self, progress: Progress) -> None:
        self.update(self._title, progress)


def describe_pace(progress: Progress, elapsed: float) -> str:
    if not (0 < progress.done <= progress.total and elapsed > 0):
        return ""
    rate = progress.done / elapsed
    speed = f"{rate / 1e6:.1f} MB/s" if progress.stage == "download" else f"{rate:.1f}x real time"
    left = (progress.total - progress.done) / rate
    return f"{progress.done / progress.total:.0%}, {speed}, {clock(left)} left"


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
