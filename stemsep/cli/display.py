"""Progress: a bar on a terminal, and plain lines elsewhere."""

import time
from typing import Self

import rich.progress

from stemsep.cli.console import console, printable, say
from stemsep.progress import Progress, Stage

VERBS: dict[Stage, str] = {
    "download": "Downloading the model",
    "decode": "Reading",
    "separate": "Separating",
    "write": "Writing",
}
LINE_INTERVAL = 10  # seconds between two plain lines


class Display:
    """Call it with a track's progress."""

    def __init__(self, title: str) -> None:
        self._title = printable(title)
        self._bar = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.TextColumn("{task.fields[pace]}", markup=False),
            console=console(),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            disable=not console().is_terminal,
        )
        self._task = self._bar.add_task(self._title, total=None, pace="")
        self._stage: Stage | None = None
        self._stage_started = self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def __call__(self, progress: Progress) -> None:
        now, downloading = time.monotonic(), progress.stage == "download"
        label = VERBS[progress.stage] + ("" if downloading else f" {self._title}")
        if progress.stage != self._stage:
            self._stage, self._stage_started = progress.stage, now
            if downloading and self._bar.disable:
                say(f"{label}, once.")
        pace = describe_pace(progress, now - self._stage_started)
        self._bar.update(
            self._task, description=label, completed=progress.done, total=progress.total, pace=pace
        )
        if self._bar.disable and pace and now - self._last_line >= LINE_INTERVAL:
            self._last_line = now
            say(f"{label}: {pace}")


def describe_pace(progress: Progress, elapsed: float) -> str:
    if not (0 < progress.done <= progress.total and elapsed > 0):
        return ""
    rate = progress.done / elapsed
    speed = f"{rate / 1e6:.1f} MB/s" if progress.stage == "download" else f"{rate:.1f}x real time"
    left = (progress.total - progress.done) / rate
    return f"{progress.done / progress.total:.0%}, {speed}, {clock(left)} left"


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        if minutes >= 60
        else f"{minutes}:{seconds:02}"
    )
