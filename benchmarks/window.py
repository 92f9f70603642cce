"""How soon the window appears, how long its event loop stalls, and whether playback holds up.

    xvfb-run -s "-screen 0 1280x720x24" python -m benchmarks.window SONG [--seconds 30]

It needs the trained weights, pulseaudio and parec. Tones play to a private null sink while the CPU
separates SONG from a cold cache, and what the sink plays is recorded: silence there is a dropout.
A stall is the longest gap between two ticks of a 5 ms timer on the window's thread.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
from PyQt6.QtCore import QEventLoop, Qt, QTimer

from stemsep.audio.tags import Tags, write_tags
from stemsep.formats.stem.writer import StemFormat
from stemsep.settings.file import save_settings
from stemsep.system.paths import cache_dir
from stemsep_gui.app import new_application
from stemsep_gui.queue.row import Row
from stemsep_gui.window import Window
from tests.support.pulse import RATE, Recording, null_sink
from tests.support.stem_files import write_stem_file

TRACKS = 5000
FIRST_PAINT = """
import os, time
from PyQt6.QtWidgets import QMainWindow, QWidget
from stemsep_gui.launch import main

def painted(*_):
    print(time.time(), time.thread_time(), flush=True)
    os._exit(0)

def show(window):
    type(window.welcome).paintEvent = painted
    QWidget.show(window)

QMainWindow.show = show
main()
"""


def wait(until: Callable[[], object] = lambda: False, seconds: float = 3600) -> None:
    loop, timer, deadline = QEventLoop(), QTimer(), time.monotonic() + seconds
    timer.timeout.connect(lambda: (until() or time.monotonic() > deadline) and loop.quit())
    timer.start(20)
    loop.exec()


@contextmanager
def stalls(what: str) -> Iterator[None]:
    ticks, timer = [(time.perf_counter(), time.thread_time())], QTimer()
    timer.setTimerType(Qt.TimerType.PreciseTimer)
    timer.timeout.connect(lambda: ticks.append((time.perf_counter(), time.thread_time())))
    timer.start(5)
    yield
    wall, cpu = np.diff(ticks, axis=0).max(axis=0) * 1000
    seconds = ticks[-1][0] - ticks[0][0]
    print(f"Longest stall {what}: {wall:.0f} ms; {cpu:.0f} ms by CPU time; in {seconds:.1f} s")


def appearance(home: Path) -> None:
    """The first start compiles the bytecode, as an installer does, and is not counted."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(home)}
    times = []
    for _ in range(6):
        started = time.time()
        painted = subprocess.check_output([sys.executable, "-c", FIRST_PAINT], env=environment)
        when, cpu = map(float, painted.split())
        times.append((when - started, cpu))
    walls, cpus = zip(*times[1:], strict=True)
    print(
        f"First paint: median {statistics.median(walls):.2f} s, slowest {max(walls):.2f} s; "
        f"{statistics.median(cpus):.2f} s of CPU on the window's thread"
    )


def write_tones(path: Path) -> None:
    """A quarter of a turn lies between the channels, so they are never silent together."""
    turns = 2 * np.pi * 220 * np.arange(5 * RATE) / RATE
    stem = (0.1 * np.stack([np.sin(turns), np.cos(turns)])).astype(np.float32)
    write_stem_file(path, [[4 * stem], *[[stem]] * 4], StemFormat(codec="alac"))


def separating(window: Window, song: Path, sound: Recording, seconds: float) -> None:
    model, player = window.workspace.model, window.deck.player
    wait(lambda: player.stems)
    player.set_loop((0, 4 * RATE))
    player.set_playing(True)
    wait(lambda: player.position > RATE)
    start = sound.frames
    with stalls("while separating and playing"):
        window.open_paths([song])
        wait(lambda: len(model.tracks) > 1)
        track = model.tracks[1]
        wait(lambda: has_stems(track) or track.problem, 300)
        assert has_stems(track), track.problem or "The separation did not start."
        wait(lambda: track.state == "done", seconds)
    silent = ~sound.samples(start).any(axis=0)
    gaps = np.count_nonzero(np.diff(silent.astype(int)) == 1)
    print(f"Dropouts: {gaps}, {silent.sum() / RATE * 1000:.0f} ms of {len(silent) / RATE:.0f} s")


def has_stems(track: Row) -> bool:
    now = track.progress
    return bool(now and now.done and now.stage in ("separate", "write"))


def response(window: Window, sound: Recording) -> None:
    delays = []
    for _ in range(10):
        start = sound.frames
        window.deck.mixer.apply("acapella")
        wait(seconds=0.4)
        level = np.hypot(*sound.samples(start))
        delays.append(np.flatnonzero(level > 0.11).max(initial=0) / RATE * 1000)
        window.deck.mixer.apply("original")
        wait(seconds=0.3)
    print(f"From a mute to its end: median {np.median(delays):.0f} ms, most {max(delays):.0f} ms")


def write_library(folder: Path) -> None:
    first = folder / "track.flac"
    folder.mkdir()
    soundfile.write(first, np.zeros((RATE, 2)), RATE)
    write_tags(first, Tags(title="Title", artist="Artist", bpm=124, key="8A"))
    for number in range(1, TRACKS):
        first.with_stem(f"track {number}").hardlink_to(first)


def adding(window: Window, folder: Path) -> None:
    model = window.workspace.model
    with stalls(f"while {TRACKS:,} tracks are added, and their tags read"):
        window.open_paths([folder])
        wait(lambda: len(model.tracks) > TRACKS and model.tracks[-1].about.seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("song", type=Path)
    parser.add_argument("--seconds", type=float, default=30, help="of separating to watch")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, null_sink() as server, Recording(server) as sound:
        home = Path(name)
        os.environ.setdefault("STEMSEP_MODEL_DIR", str(cache_dir() / "hub/adefossez/HTDemucs"))
        os.environ.update(PULSE_SERVER=server, PIPEWIRE_REMOTE="none")
        for part in ("CACHE", "DATA", "CONFIG"):
            os.environ[f"STEMSEP_{part}_DIR"] = str(home / part)
        save_settings({"out": home / "out", "device": "cpu"})
        appearance(home)
        write_tones(home / "tones.stem.mp4")
        write_library(home / "library")
        app, window = new_application(), Window()
        window.show()
        window.start([home / "tones.stem.mp4"])
        separating(window, arguments.song.absolute(), sound, arguments.seconds)
        response(window, sound)
        adding(window, home / "library")
        window.ended.connect(app.exit)
        QTimer.singleShot(0, window.close_without_asking)
        app.exec()


if __name__ == "__main__":
    main()
