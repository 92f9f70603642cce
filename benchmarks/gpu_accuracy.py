"""How closely a GPU's stems match the CPU's, on a song and on a loud master of it.

python benchmarks/gpu_accuracy.py SONG [--device auto]
"""

import argparse
import filecmp
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from scipy.ndimage import minimum_filter1d, uniform_filter1d
from versus_demucs import STEMS, STEMSEP, match_db, read, write

LOUD_DB = -7  # the RMS level that goes into the limiter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path)
    parser.add_argument("--device", help="by default, no flag names one")
    options = parser.parse_args()
    device = ["-d", options.device] if options.device else []

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        audio, rate = soundfile.read(options.song, dtype="float32", always_2d=True)
        masters = {"song": audio, "loud": limited(audio, rate)}
        files = [write(folder / f"{name}.wav", each, rate) for name, each in masters.items()]
        print(f"The loud master's RMS level is {level_db(masters['loud']):.1f} dB")

        separate(files, folder / "cpu", ["-d", "cpu"])
        for name, flags in {"default": device, "fp32": [*device, "--precision", "fp32"]}.items():
            backends = separate(files, folder / name, flags)
            separate(files, folder / "again", flags)
            for master in masters:
                paths = [Path("htdemucs", master, f"{stem}.wav") for stem in STEMS]
                matches = [
                    match_db(read(folder / "cpu" / p), read(folder / name / p)) for p in paths
                ]
                same = filecmp.cmpfiles(folder / name, folder / "again", paths, shallow=False)[0]
                print(
                    f"{master}, {name} on {backends}: {', '.join(f'{m:.1f}' for m in matches)} dB; "
                    f"{len(same)} of {len(paths)} files have the same bytes on a second run"
                )


def separate(files: list[Path], out: Path, flags: list[str]) -> str:
    """Returns the back ends that did it."""
    command = [*STEMSEP, *files, "-o", out, "--float32", "--force", "--json", *flags]
    run = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    used = {name for line in run.stdout.splitlines() for name in json.loads(line)["backends"]}
    return " and ".join(sorted(used))


def limited(audio: np.ndarray, rate: int) -> np.ndarray:
    """Turned up into a look-ahead limiter of 5 ms."""
    loud, span = audio * 10 ** ((LOUD_DB - level_db(audio)) / 20), rate // 200 | 1
    gain = 0.99 / np.maximum(np.abs(loud).max(axis=1), 0.99)
    return loud * uniform_filter1d(minimum_filter1d(gain, span), span)[:, None]


def level_db(audio: np.ndarray) -> float:
    return float(10 * np.log10(np.square(audio).mean()))


if __name__ == "__main__":
    main()
