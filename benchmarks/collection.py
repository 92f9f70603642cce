"""How long `stemsep traktor list` takes on a generated collection.

python benchmarks/collection.py [--entries 50000]

Each entry is analysed and has a grid, four cues and a loop. Each row is a run of the command.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.nml import ANALYSED, cue, entry, folder, playlist, write_nml

TRACKS_PER_PLAYLIST, PLAYLISTS_PER_FOLDER = 50, 20


def generate(path: Path, count: int) -> Path:
    keys = [
        f"C:/:Users/:dj/:Music/:Label {n % 500}/:Track {n} (Café Mix).mp3" for n in range(count)
    ]
    cues = cue(80, 4, inner='<GRID BPM="120.000000"></GRID>') + cue(9000, 5, 5, length=2000)
    cues += "".join(cue(16_000 * n, 0, n) for n in range(4))
    playlists = [
        playlist(f"Set {start}", keys[start : start + TRACKS_PER_PLAYLIST])
        for start in range(0, count, TRACKS_PER_PLAYLIST)
    ]
    folders = [
        folder(f"Year {start}", *playlists[start : start + PLAYLISTS_PER_FOLDER])
        for start in range(0, len(playlists), PLAYLISTS_PER_FOLDER)
    ]
    return write_nml(path, [entry(key, ANALYSED + cues) for key in keys], *folders)


def measure(path: Path) -> tuple[float, float, int]:
    """Seconds, peak megabytes and the playlists shown."""
    command = [sys.executable, "-m", "stemsep", "traktor", "list", str(path)]
    with tempfile.TemporaryFile() as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise SystemExit(f"{' '.join(command)} failed.")
        output.seek(0)
        return seconds, peak / 1e6, len(output.readlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--entries", type=int, default=50_000)
    entries = parser.parse_args().entries
    print(f"{'entries':>8}{'playlists':>11}{'file MB':>9}{'seconds':>9}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as scratch:
        for count in (entries // 4, entries):
            path = generate(Path(scratch, "collection.nml"), count)
            seconds, peak, playlists = measure(path)
            size = path.stat().st_size / 1e6
            print(f"{count:8}{playlists:11}{size:9.0f}{seconds:9.1f}{peak:9.0f}")


if __name__ == "__main__":
    main()
