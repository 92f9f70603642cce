"""What the doubles share inside a worker: the script of faults, the event log and the compiler."""

import json
import os
import resource
import signal
import sys
import time
from pathlib import Path

HOME = Path(os.environ["DOUBLE_HOME"])
MARK = 7.0  # a segment that begins with this sample meets the faults scripted for "marked"
END = b"end of program"


class NativeError(Exception):
    """Raised as each runtime's own class."""


def script():
    return json.loads((HOME / "script.json").read_text())


def happen(event, backend, **facts):
    """Log an event, and act out its faults. Returns those that only the caller can act out."""
    prefixes = ("MIGRAPHX_", "MIOPEN_", "ORT_MIGRAPHX_", "HIP_", "LD_LIBRARY_PATH")
    facts |= {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    facts |= {"event": event, "backend": backend, "pid": os.getpid(), "nice": os.nice(0)}
    with (HOME / "events").open("a") as log:
        log.write(json.dumps(facts) + "\n")
    left = []
    for number, fault in enumerate(script()["faults"]):
        applies = all(facts.get(name) == value for name, value in fault["when"].items())
        if applies and _take_turn(number, fault["times"]):
            left += _act(fault["do"], fault["text"])
    return left


def _take_turn(number, times):
    for turn in range(times or 0):
        try:
            (HOME / f"fault-{number}-{turn}").touch(exist_ok=False)
        except FileExistsError:
            continue
        return True
    return times is None


def _act(action, text):
    if action.startswith("SIG"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), getattr(signal, action))
        time.sleep(60)
    elif action == "raise":
        raise RuntimeError(text)
    elif action == "fail":  # MIGraphX's own message only reaches standard error
        print(text, file=sys.stderr, flush=True)
        raise NativeError("Failed to call function")
    elif action in ("block", "hog"):
        held = b"x" * 2**28 * (action == "hog")
        (HOME / f"blocked-{os.getpid()}").touch()
        while not (HOME / "release").exists():
            time.sleep(0.05)
        del held
    elif action == "slow":  # by the worker's clock, so that no real delay can outweigh it
        clock = time.perf_counter
        time.perf_counter = lambda: clock() + 1000
    else:
        return [action]
    return []


def compile_graph(path):
    """A program is the graph, weights and all, and what it was compiled with."""
    facts = {"precision": "mixed" if "mixed" in str(path) else "fp32"}
    flaws = happen("compile", "migraphx", **facts)
    if os.environ.get("MIGRAPHX_TIME_PASSES"):
        print("simplify_algebra: 12.5ms", flush=True)
    facts |= {"flaws": flaws, "tune_limit": os.environ.get("MIGRAPHX_MLIR_TUNE_LIMIT")}
    return facts, Path(path).read_bytes()


def save(program, path):
    """Straight to the final name, into a folder that nobody creates."""
    content = json.dumps(program[0]).encode() + b"\n" + program[1] + END
    try:
        with Path(path).open("wb") as file:
            file.write(content[:100])
            file.flush()
            happen("save", "migraphx")
            file.write(content[100:])
    except OSError as error:
        print(f"write_buffer: Failure opening file: {path}", file=sys.stderr, flush=True)
        raise NativeError("Failed to call function") from error


def load(path):
    """None if it does not parse."""
    content = Path(path).read_bytes() if Path(path).is_file() else b""
    if not content.endswith(END) or "unreadable" in happen("load", "migraphx"):
        return None
    facts, _, graph = content.removesuffix(END).partition(b"\n")
    return json.loads(facts), graph


def run(backend, facts, inputs, compute):
    marked = any(array.flat[0] == MARK for array in inputs.values())
    flaws = [*facts.get("flaws", ()), *happen("marked" if marked else "run", backend, **facts)]
    factor = float("nan") if "nan" in flaws else 1.03 if "wrong" in flaws else 1
    factor *= 1.003 if "coarse" in flaws else 1  # 50 dB
    return [output * factor for output in compute()]
