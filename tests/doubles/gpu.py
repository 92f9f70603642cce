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
ARENA_FULL = (
    "bfc_arena.cc:359 void* onnxruntime::BFCArena::AllocateRawInternal(size_t, bool, "
    "onnxruntime::Stream*) Failed to allocate memory for requested buffer of size 231211008"
)
OUT_OF_MEMORY = {
    "migraphx": "hip.cpp:109: allocate_gpu: Memory not available to allocate buffer: 231211008",
    "rocm": ARENA_FULL,
    "cuda": "cuMemAlloc_v2 failed: CUDA_ERROR_OUT_OF_MEMORY",
    "webgpu": "Caused by:\n  In wgpuDeviceCreateBuffer\n    Not enough memory left.",
    "cpu": "std::bad_alloc",
}
NO_CK = (
    "MIOpen(HIP): Warning [OpenRuntimeLibraryForDevice] CK grouped conv library not found for "
    "device gfx1201: libMIOpenCKGroupedConv_gfx1201.so: cannot open shared object file"
)
_in_flight = []


class NativeError(Exception):
    """Raised as each runtime's own class."""


def script():
    return json.loads((HOME / "script.json").read_text())


def happen(event, backend, **facts):
    """Log an event, and act out its faults. Returns those that only the caller can act out."""
    prefixes = ("MIGRAPHX_", "MIOPEN_", "ORT_MIGRAPHX_", "HIP_", "CUDA_", "LD_LIBRARY_", "TMPDIR")
    facts |= {name: value for name, value in os.environ.items() if name.startswith(prefixes)}
    facts |= {"event": event, "backend": backend, "pid": os.getpid(), "nice": os.nice(0)}
    facts["dialect"] = os.environ.get("DOUBLE_DIALECT")
    facts["gpu"] = card(backend)
    with (HOME / "events").open("a") as log:
        log.write(json.dumps(facts) + "\n")
    left = []
    for number, fault in enumerate(script()["faults"]):
        applies = all(facts.get(name) == value for name, value in fault["when"].items())
        if applies and _take_turn(number, fault["times"]):
            text = OUT_OF_MEMORY[backend] if fault["do"] == "oom" else fault["text"]
            left += _act(fault["do"], text)
    return left


def card(backend):
    """The number of the GPU that this worker sees. A made-up card's UUID ends in its number."""
    variable = "CUDA_VISIBLE_DEVICES" if backend == "cuda" else "HIP_VISIBLE_DEVICES"
    return int(os.environ.get(variable, "0").split(",")[0][-1:] or 0)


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
        if text.startswith("Error "):  # a pass has failed
            dumps = Path(os.environ.get("TMPDIR", HOME), "migraphx")
            dumps.mkdir(exist_ok=True)
            (dumps / f"pass{time.monotonic_ns()}.mxr").touch()
        raise NativeError("Failed to call function")
    elif action == "oom":
        print(text, file=sys.stderr, flush=True)
        raise NativeError("Failed to call function" if "allocate_gpu" in text else text)
    elif action in ("block", "hog"):
        held = b"x" * 2**28 * (action == "hog")
        (HOME / f"blocked-{os.getpid()}").touch()
        while not (HOME / "release").exists():
            time.sleep(0.05)
        del held
    elif action == "slow":  # by `text` seconds of the worker's clock, which no real delay outweighs
        clock = time.perf_counter
        time.perf_counter = lambda: clock() + float(text or 1000)
    else:
        return [action]
    return []


def facts_of(path):
    name = "" if isinstance(path, bytes) else "/".join(Path(path).parts[-2:])
    return {
        "precision": "mixed" if "mixed" in name else "fp32",
        "graph": "bare" if "bare" in name else "whole",
    }


def compile_graph(path, mode="balanced"):
    """A program is the graph, weights and all, and what it was compiled with."""
    facts = facts_of(path) | {"mode": mode}
    print(NO_CK, file=sys.stderr, flush=True)
    flaws = happen("compile", "migraphx", **facts)
    flaws += _limits_of_the_card(facts["precision"], Path(path).read_bytes())
    if os.environ.get("MIGRAPHX_TIME_PASSES"):
        print("simplify_algebra: 12.5ms", flush=True)
    facts |= {"flaws": flaws, "tune_limit": os.environ.get("MIGRAPHX_MLIR_TUNE_LIMIT")}
    return facts, Path(path).read_bytes()


def _limits_of_the_card(precision, graph):
    """What MIGraphX 7.2 and rocMLIR do by themselves, with no fault scripted."""
    gfx = script()["gfx"][card("migraphx")]
    asked = os.environ.get("MIGRAPHX_MLIR_USE_SPECIFIC_OPS", "").split(",")
    wanted = "attention" in asked or gfx // 100 == 904  # the default on MI300
    fused = wanted and "~attention" not in asked and not os.environ.get("MIGRAPHX_DISABLE_MLIR")
    has_matrix_cores = gfx >= 110000 and precision == "mixed"
    if fused and not (has_matrix_cores or gfx in (90008, 90010) or gfx // 100 in (904, 905)):
        _act("fail", "Error gpu::compile_ops: add_compiles: No solutions provided for gpu::mlir_op")
    return ["wrong"] * (gfx >= 120000 and precision == "mixed" and b"ConvTranspose" in graph)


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


def on_the_cpu(backend, path):
    """A program in place of our own kernels."""
    import onnxruntime

    facts = facts_of(path)
    happen("load", backend, **facts)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.CpuSession(path, options)

    def program(inputs, outputs):
        results = run(backend, facts, inputs, lambda: session.run(list(outputs), inputs))
        for output, result in zip(outputs.values(), results, strict=True):
            output[...] = result

    return program


def run(backend, facts, inputs, compute):
    """A card with `room` for so many segments at once runs out of memory at the next."""
    room = script()["room"]
    _in_flight.append(None)
    try:
        if room is not None and backend != "cpu":
            time.sleep(0.05)  # so that those which were sent together meet
            if len(_in_flight) > room:
                happen("out of memory", backend)
                _act("oom", OUT_OF_MEMORY[backend])
        return _answer(backend, facts, inputs, compute)
    finally:
        _in_flight.pop()


def _answer(backend, facts, inputs, compute):
    marked = any(array.flat[0] == MARK for array in inputs.values())
    flaws = [*facts.get("flaws", ()), *happen("marked" if marked else "run", backend, **facts)]
    factor = float("nan") if "nan" in flaws else 1.03 if "wrong" in flaws else 1
    factor *= 1.003 if "coarse" in flaws else 1  # 50 dB
    return [output * factor for output in compute()]
