"""How long `stemsep library list` takes on each DJ program's library, generated.

python benchmarks/collection.py [--entries 50000] [PROGRAM...]

Each track is in a playlist, and has a grid, four cues and a loop. Each row is a run of the command.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.dj_libraries import WRITERS, Song


def songs(count: int) -> list[Song]:
    cues = [(pad, 16.0 * pad, f"Cue {pad}", 0xCC0000) for pad in range(4)]
    paths = (f"/Users/dj/Music/Label {n % 500}/Track {n} (Café Mix).mp3" for n in range(count))
    return [Song(path, Path(path).stem, cues, [(9, 11)], [(0.08, 120)]) for path in paths]


def measure(path: Path) -> tuple[float, float, float, int]:
    """Seconds, CPU seconds, peak megabytes and the tracks in its playlists."""
    command = [sys.executable, "-m", "stemsep", "library", "list", str(path), "--json"]
    with tempfile.TemporaryFile() as output:
        started, peak, cpu = time.perf_counter(), 0, 0.0
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
                cpu = sum(process.cpu_times()[:2])
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed.")
        output.seek(0)
        listed = sum(each["tracks"] for each in json.load(output)["playlists"])
        return seconds, cpu, peak / 1e6, listed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--entries", type=int, default=50_000)
    parser.add_argument("programs", nargs="*", default=WRITERS, help=", ".join(WRITERS))
    arguments = parser.parse_args()
    tracks = songs(arguments.entries)
    print(f"{'program':<10}{'tracks':>8}{'file MB':>9}{'seconds':>9}{'CPU s':>9}{'peak MB':>9}")
    for program in arguments.programs:
        with tempfile.TemporaryDirectory() as scratch:
            path = WRITERS[program](Path(scratch), tracks)
            size = sum(each.stat().st_size for each in Path(scratch).rglob("*")) / 1e6
            seconds, cpu, peak, listed = measure(path)
            print(f"{program:<10}{listed:8}{size:9.0f}{seconds:9.1f}{cpu:9.1f}{peak:9.0f}")


if __name__ == "__main__":
    main()
