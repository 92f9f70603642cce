"""Our GPU kernels: where their time goes, and how they compare with the other ways to run a model.

python benchmarks/kernels.py profile [--model NAME] [--precision mixed] [--cuda]
python benchmarks/kernels.py compare [--model NAME ...] [--cuda] [--torch WEIGHTS] [--plugin FOLDER]

FOLDER is a checkout of stemsep 0.2.0, whose WebGPU route needs onnxruntime-ep-webgpu installed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from stemsep.backends import known
from stemsep.backends.installs import inventory
from stemsep.engine.models import Models
from stemsep.kernels.cuda.building import build, plan_for_cuda
from stemsep.kernels.cuda.driver import Driver
from stemsep.kernels.cuda.nvrtc import Nvrtc, find_nvrtc
from stemsep.kernels.cuda.program import Lane, Program
from stemsep.kernels.planner import Plan
from stemsep.progress import Monitor
from stemsep_models import Variant

HERE = Path(__file__).parent
NO_SHADER_CACHES = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}
LINES = 16
REPEATS = 200
Timed = tuple[str, Plan, list[float]]  # the GPU, and the milliseconds of each kernel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["profile", "compare"])
    parser.add_argument("--model", nargs="+", default=["htdemucs"])
    parser.add_argument("--precision", choices=["fp32", "mixed"], default="fp32")
    parser.add_argument("--cuda", action="store_true", help="profile, or also compare, CUDA")
    parser.add_argument("--torch", metavar="WEIGHTS", help="also compiled PyTorch, for htdemucs")
    parser.add_argument("--plugin", type=Path, help="also ONNX Runtime's WebGPU plugin")
    options = parser.parse_args()
    for model in options.model:
        if options.task == "profile":
            profile(model, options.precision, cuda_times if options.cuda else webgpu_times)
        else:
            compare(model, options)


def compare(model: str, options: argparse.Namespace) -> None:
    """Each line is a process of its own, which has the GPU to itself."""

    def line(title: str, script: Path, *arguments: str, **environment: str) -> None:
        print(f"{model}, {title}: ", end="", flush=True)
        subprocess.run([sys.executable, script, *arguments], env=os.environ | environment)

    segment, flags = HERE / "segment.py", ("--model", model, "--device", "webgpu")
    line("our kernels", segment, *flags)
    line("our kernels", segment, *flags, "--precision", "mixed")
    if old := options.plugin:
        path = os.pathsep.join([str(old), str(old / "models"), os.environ.get("PYTHONPATH", "")])
        line("the plugin", old / "benchmarks/segment.py", *flags, PYTHONPATH=path)
    if options.cuda:
        line("CUDA", segment, "--model", model, "--device", "cuda")
    if model == "htdemucs":
        if options.torch:
            line("PyTorch", HERE / "torch_segment.py", options.torch, "compiled")
        with tempfile.TemporaryDirectory() as cache:
            began, cold = time.perf_counter(), NO_SHADER_CACHES | {"STEMSEP_CACHE_DIR": cache}
            line("the first segment with cold caches", segment, *flags, "--once", **cold)
            print(f"{time.perf_counter() - began:.1f} s from the start of the process to its end")


def profile(model: str, precision: str, times: Callable[..., Timed]) -> None:
    network = Models(None).load(model, Monitor()).networks[0]
    graph = network.graph(Variant("kernels", precision))
    stems = np.empty(graph.output_shapes["stems"], np.float32)
    name, plan, milliseconds = times(
        graph.file(), {"wave": known.segment(network)}, {"stems": stems}
    )

    buffers = (each for kernel in plan.kernels for each in (*kernel.inputs, kernel.output))
    moved = sum(buffer.bytes for buffer in buffers if buffer in plan.slots)
    memory = sum(plan.slot_bytes) + sum(buffer.bytes for buffer in plan.constants)
    print(
        f"{model}, {precision}, {name}: {len(plan.kernels)} dispatches take "
        f"{sum(milliseconds):.1f} ms and move {moved / 1e9:.1f} GB of activations, "
        f"in {memory / 1e9:.2f} GB of buffers"
    )
    totals = defaultdict(lambda: np.zeros(3))
    for kernel, taken in zip(plan.kernels, milliseconds, strict=True):
        for name in (kernel.label, f"every {kernel.label.split()[0]}"):
            totals[name] += taken, 1, kernel.operations
    for name in sorted(totals, key=lambda name: -totals[name][0])[:LINES]:
        taken, count, operations = totals[name]
        print(f"{taken:9.2f} ms {count:4.0f} x {operations / taken / 1e9:5.1f} TFLOP/s  {name}")


def cuda_times(path: Path, *arrays: dict[str, np.ndarray]) -> Timed:
    """Each kernel runs many times over by itself, so its operands may stay in the cache."""
    driver, compiler = Driver(), Nvrtc(find_nvrtc(inventory.cuda_python()))
    compile = partial(compiler.compile, capability=driver.capability)
    plan = plan_for_cuda(path, driver.capability)
    program = Program(driver, build(plan, compile))
    lane, stream, milliseconds = Lane(program), driver.stream(), []
    lane.run(*arrays)
    for launch in lane.launches:
        graph = driver.graph([launch] * REPEATS)
        for _ in range(2):
            began = time.perf_counter()
            driver.launch(graph, stream)
            driver.wait(stream)
        milliseconds.append((time.perf_counter() - began) * 1000 / REPEATS)
    return "CUDA", plan, milliseconds


def webgpu_times(path: Path, *arrays: dict[str, np.ndarray]) -> Timed:
    """By the GPU's own clock, taken to count nanoseconds as NVIDIA's does."""
    from stemsep.kernels.webgpu.adapters import best_adapter
    from stemsep.kernels.webgpu.gpu import Gpu, Usage, encode

    gpu = Gpu(best_adapter(accept_software=True), ["timestamp-query"])
    device, program = gpu.device, gpu.load(path)
    for _ in range(2):  # brings the GPU's clock up, and leaves real values in the buffers
        program(*arrays)
    count = 2 * len(program.plan.kernels)
    stamps, numbers = device.create_query_set(type="timestamp", count=count), iter(range(count))
    for dispatches in program.submissions:
        encoder = device.create_command_encoder()
        for dispatch in dispatches:
            writes = {
                "query_set": stamps,
                "beginning_of_pass_write_index": next(numbers),
                "end_of_pass_write_index": next(numbers),
            }
            encode(encoder.begin_compute_pass(timestamp_writes=writes), [dispatch])
        device.queue.submit([encoder.finish()])
    results = device.create_buffer(size=8 * count, usage=Usage.QUERY_RESOLVE | Usage.COPY_SRC)
    encoder = device.create_command_encoder()
    encoder.resolve_query_set(stamps, 0, count, results, 0)
    device.queue.submit([encoder.finish()])
    ticks = np.frombuffer(device.queue.read_buffer(results), np.int64)
    return gpu.name, program.plan, list((ticks[1::2] - ticks[::2]) / 1e6)


if __name__ == "__main__":
    main()
