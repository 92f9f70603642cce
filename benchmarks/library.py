"""What a whole library costs: planning, memory, and how busy the network stays.

    python -m benchmarks.library plan [--tracks 10000]
    python -m benchmarks.library memory [--tracks 500]
    python -m benchmarks.library busy SONG [--tracks 6] [--format flac] [--device auto]

`plan` and `memory` use tiny seeded models, and `busy` the trained weights.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Lock

import psutil

from benchmarks.measure import measure
from stemsep.app import gpus
from stemsep.audio.tags import Tags, write_tags
from stemsep.inputs.tracks import find_tracks
from stemsep.pipeline.batch import Listener, batch_results
from stemsep.pipeline.plan import Step, plan
from stemsep.pipeline.scheduler import Scheduler
from stemsep.progress import Monitor
from stemsep.settings.file import load_settings
from stemsep.settings.options import Settings
from tests.support import audio_files
from tests.support.seeded_model import write_tiny_models

COMMAND = [sys.executable, "-m", "stemsep"]


def make_library(song: Path, folder: Path, tracks: int) -> Path:
    for number in range(tracks):
        album = folder / f"Artist {number // 50}" / f"Album {number // 10}"
        album.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(song, album / f"{number % 10:02} Track {number}{song.suffix}")
    return folder


def use_tiny_models(work: Path, frames: int) -> Path:
    """Returns a clip to go with them."""
    (work / "models").mkdir()
    os.environ["STEMSEP_MODEL_DIR"] = str(write_tiny_models(work / "models"))
    os.environ["STEMSEP_CACHE_DIR"] = str(work / "cache")
    clip = audio_files.write(work / "clip.mp3", audio_files.music(frames))
    write_tags(clip, Tags("Title", "Artist"))
    return clip


def planned(library: Path, settings: Settings, scheduler: Scheduler) -> list[Step]:
    return plan(find_tracks([library], settings.out), settings, scheduler.engine.models, Monitor())


def planning(work: Path, tracks: int) -> None:
    clip = use_tiny_models(work, 1000)
    print("Whole commands, in seconds\ntracks  --dry-run  with names from tags")
    for count in (tracks // 4, tracks // 2, tracks):
        os.environ["STEMSEP_DATA_DIR"] = str(work / f"data{count}")
        library, out = make_library(clip, work / f"music{count}", count), work / f"stems{count}"
        command = [*COMMAND, library, "-o", out]
        dry = measure([*command, "--dry-run"])
        by_tags = measure([*command, "--dry-run", "--filename", "{artist}/{track}/{stem}.{ext}"])
        print(f"{count:6}  {dry.seconds:9.2f}  {by_tags.seconds:20.2f}")


def memory(work: Path, tracks: int) -> None:
    library = make_library(use_tiny_models(work, 44100), work / "music", tracks)
    command = [*COMMAND, library, "-o", work / "stems", "-d", "cpu", "--flac", "--json"]
    print("tracks done  peak MB of all processes since the line before")
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        peak = 0
        for done, _ in enumerate(process.stdout, 1):
            if done < tracks:  # after the last, the processes are ending
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            if done % (tracks // 10) == 0:
                print(f"{done:11}  {peak / 1e6:.0f}")
                peak = 0
    if process.returncode:
        sys.exit(f"stemsep ended with status {process.returncode}.")


class BusyClock:
    """Wraps `Chain.run`, and adds up the time in which it holds at least one segment."""

    def __init__(self, run) -> None:
        self._run, self._lock, self._inside = run, Lock(), 0
        self.seconds, self.segments = 0.0, 0

    def __call__(self, *arguments):
        self._count(+1)
        try:
            return self._run(*arguments)
        finally:
            self._count(-1)

    def _count(self, step: int) -> None:
        with self._lock:
            self._inside += step
            self.segments += step > 0
            if self._inside == max(step, 0):
                self.seconds -= step * time.perf_counter()


def busy(work: Path, tracks: int, song: Path, choices: dict[str, str]) -> None:
    library = make_library(song, work / "music", tracks)
    settings = load_settings({"out": work / "stems"} | choices)
    clip = make_library(audio_files.write(work / "a.wav", audio_files.music(100)), work / "clip", 1)
    with Scheduler(settings.runtime, print) as scheduler:
        network = scheduler.engine.models.load(settings.separation.model, Monitor()).networks[0]
        alone = next(gpus.time_backends(network, settings.runtime)).segment_seconds
        # Or the wait for the model to load would count as work.
        list(batch_results(planned(clip, settings, scheduler), scheduler, Listener()))
        scheduler.engine.chain.run = clock = BusyClock(scheduler.engine.chain.run)
        started = time.perf_counter()
        results = list(batch_results(planned(library, settings, scheduler), scheduler, Listener()))
        seconds = time.perf_counter() - started
    if errors := [result.error for result in results if result.error]:
        sys.exit(errors[0])
    print(f"{tracks} tracks in {seconds:.1f} s")
    print(f"The network had a segment for {clock.seconds / seconds:.1%} of that time.")
    share = clock.segments * alone / seconds
    print(f"Its {clock.segments} segments, at {alone * 1000:.0f} ms when idle, fill {share:.1%}.")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["plan", "memory", "busy"])
    parser.add_argument("song", nargs="?", type=Path)
    parser.add_argument("--tracks", type=int)
    parser.add_argument("--format", default="flac")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        os.environ.update(STEMSEP_DATA_DIR=f"{work}/data", STEMSEP_CONFIG_DIR=f"{work}/config")
        if arguments.what == "plan":
            planning(work, arguments.tracks or 10_000)
        elif arguments.what == "memory":
            memory(work, arguments.tracks or 500)
        elif arguments.song:
            choices = {"format": arguments.format, "device": arguments.device}
            busy(work, arguments.tracks or 6, arguments.song, choices)
        else:
            parser.error("busy needs a song")


if __name__ == "__main__":
    main()
