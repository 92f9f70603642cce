"""Where the time of a `stemsep` command goes, by sampling the stacks of its tracks' threads.

python benchmarks/waiting.py SONGS... --format stem -o FOLDER    # any arguments of the command
"""

import os
import resource
import statistics
import sys
import threading
import time
from collections import Counter, defaultdict
from traceback import walk_stack
from types import FrameType

INTERVAL = 0.01
ROWS = 24
STEPS = {  # a thread is in the step of the innermost of these functions
    "scheduler.claim": "claim",
    "separation._decode": "decode",
    "separation._separate": "separate",
    "turns.taking": "queue",
    "analysis.analyze_separated": "analyse",
    "analysis.remarks": "analyse",
    "track._write": "write",
    "levels.measure": "levels",
    "fingerprint.audio_digests": "digest",
    "stems.remove_entry": "remove",
    "claim.commit": "commit",
}


def place(frame: FrameType) -> tuple[str, str, str] | None:
    """A thread's track, its step, and the innermost functions of ours."""
    names = []
    for each, _ in walk_stack(frame):
        if (module := each.f_globals.get("__name__", "")).startswith("stemsep"):
            names.append(f"{module.rpartition('.')[2]}.{each.f_code.co_name}")
            if names[-1] == "track.process_track":
                step = next((STEPS[name] for name in names if name in STEPS), "other")
                return each.f_locals["job"].source.name, step, " < ".join(names[:2])
    return None


class Sampler:
    def __init__(self) -> None:
        self.began = time.perf_counter()
        self.places: Counter[tuple[str, str]] = Counter()
        self.steps: dict[str, Counter[str]] = defaultdict(Counter)  # for each track
        self.spans: dict[str, tuple[float, float]] = {}
        self.delays: list[float] = []

    def run(self) -> None:
        while True:
            before = time.perf_counter()
            time.sleep(INTERVAL)
            now, frames = time.perf_counter(), sys._current_frames()
            threads = {each.ident for each in threading.enumerate() if "track" in each.name}
            found = (place(frame) for thread, frame in frames.items() if thread in threads)
            for track, step, inner in filter(None, found):
                self.places[step, inner] += now - before
                self.steps[track][step] += now - before
                self.spans[track] = self.spans.get(track, [now - self.began])[0], now - self.began
                self.delays.append(now - before - INTERVAL)

    def report(self) -> None:
        from stemsep.system.processes import usable_cores

        first, last = min(map(min, self.spans.values())), max(map(max, self.spans.values()))
        after, delay = time.perf_counter() - self.began - last, statistics.mean(self.delays)
        print(
            f"{first:.2f} s before the tracks, {last - first:.2f} s in them, {after:.2f} s after, "
            f"on {usable_cores()} cores with {os.cpu_count()} threads. "
            f"A sample waited {1000 * delay:.1f} ms for a core and the interpreter's lock."
        )
        processes = {"This process": resource.RUSAGE_SELF, "Others": resource.RUSAGE_CHILDREN}
        for name, who in processes.items():
            used = resource.getrusage(who)
            print(
                f"{name}: {used.ru_utime:.1f} s user, {used.ru_stime:.1f} s system, "
                f"{used.ru_minflt} page faults, {used.ru_nvcsw} waits"
            )
        steps = [*dict.fromkeys(STEPS.values()), "other"]
        print(*(f"{title:>8}" for title in ("from", "to", *steps)))
        for track, spent in self.steps.items():
            row = (*self.spans[track], *(spent[step] for step in steps))
            print(*(f"{seconds:8.2f}" for seconds in row), track)
        print("Summed over the tracks:")
        for (step, inner), seconds in sorted(self.places.most_common(ROWS)):
            print(f"{seconds:6.2f} s  {step:10}{inner}")


def main() -> None:
    sampler = Sampler()
    threading.Thread(target=sampler.run, daemon=True).start()
    try:
        from stemsep.cli import main as command

        command()
    finally:
        sampler.report()


if __name__ == "__main__":
    main()
