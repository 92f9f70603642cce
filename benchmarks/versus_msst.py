"""Runs the whole `stemsep` and `msst` commands in turn on one song, with the vocal RoFormer.

python -m tests.support.seeded_roformer FOLDER
python benchmarks/versus_msst.py SONG FOLDER --msst PATH/TO/msst [--device cuda] [--seconds 240]
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import yaml
from measure import measure
from versus_demucs import match_db, read, write

NAME = "roformer_vocals"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("song", type=Path)
    parser.add_argument("repo", type=Path, help=f"holds {NAME}.yaml and {NAME}.ckpt")
    parser.add_argument("--msst", default="msst", type=shlex.split, help="its command")
    parser.add_argument("--device", default="cpu", help="ours; with a GPU, MSST gets cuda and fp16")
    parser.add_argument("--seconds", type=float, help="loop or cut the song to this length")
    parser.add_argument("--rounds", type=int, default=2)
    # In batches, MSST leaves out fades near a track's end, so only 1 gives an exact match.
    parser.add_argument("--batch", type=int, default=4, help="MSST's; 4 is as published")
    parser.add_argument("--warm", action="store_true", help="the caches are full already")
    options = parser.parse_args()
    on_gpu = options.device != "cpu"

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        audio, rate = soundfile.read(options.song, dtype="float32", always_2d=True)
        if options.seconds:
            audio = np.resize(audio, (int(options.seconds * rate), audio.shape[1]))
        settings = yaml.full_load((options.repo / f"{NAME}.yaml").read_text())
        settings["inference"]["batch_size"] = options.batch
        (folder / "msst.yaml").write_text(yaml.dump(settings))
        song = folder / "in" / "song.wav"
        song.parent.mkdir()
        commands = {
            "msst": [
                *options.msst, "inference", "--model_type", "mel_band_roformer",
                "--config_path", folder / "msst.yaml", "--extract_instrumental",
                "--start_check_point", options.repo / f"{NAME}.ckpt", "--input_folder", song.parent,
                "--store_dir", folder / "theirs", *["--force_cpu"] * (not on_gpu),
            ],
            "stemsep": [
                sys.executable, "-m", "stemsep", song, "--repo", options.repo, "-n", NAME,
                "-d", options.device, "--float32", "--force", "-o", folder / "ours",
            ],
        }  # fmt: skip
        if not options.warm:
            write(song, audio[:rate], rate)
            for command in commands.values():
                measure(command)

        write(song, audio, rate)
        print(f"{len(audio) / rate:.0f} s of audio, {options.device}")
        seconds: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(options.rounds):
            for name, command in commands.items():
                with gpu_memory(on_gpu) as used:
                    cost = measure(command)
                seconds[name].append(cost.seconds)
                card = f", and {max(used):.0f} MB on the GPU" if used else ""
                print(f"{name}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB{card}", flush=True)
        theirs, ours = map(statistics.median, seconds.values())
        print(f"stemsep is {theirs / ours:.2f} times as fast")
        for stem in ("vocals", "instrumental"):
            places = (folder / side / "song" / f"{stem}.wav" for side in ("theirs", f"ours/{NAME}"))
            print(f"{stem}: the two match to {match_db(*map(read, places)):.1f} dB")


@contextmanager
def gpu_memory(wanted: bool) -> Iterator[list[float]]:
    """Afterwards the list holds samples of all that the card had in use, in MB."""
    used: list[float] = []
    if not wanted:
        yield used
        return
    query = "nvidia-smi -i 0 --query-gpu=memory.used --format=csv,noheader,nounits -lms 100"
    with subprocess.Popen(query.split(), stdout=subprocess.PIPE, text=True) as sampler:
        try:
            yield used
        finally:
            sampler.terminate()
        used += [int(line) * 2**20 / 1e6 for line in sampler.communicate()[0].split()]


if __name__ == "__main__":
    main()
