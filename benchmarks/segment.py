"""One segment's time when the back end is kept fed, from samples in memory to stems in memory.

python benchmarks/segment.py [--device cuda] [--precision fp32] [--model htdemucs]
python benchmarks/segment.py --amd-graph whole --python PYTHON

The last runs AMD's graph with ROCm's settings on an NVIDIA card. PYTHON has onnxruntime-gpu, and
CUDA's libraries are on the loader's path.
"""

import argparse
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from stemsep.backends import known
from stemsep.backends.amd.runtimes import ROCM_LANES
from stemsep.backends.backend import LoadRequest
from stemsep.backends.devices import backends_for
from stemsep.backends.execution.process import Launch, Scope, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.rocm import backend as rocm
from stemsep.backends.worker.routes import PROVIDER
from stemsep.engine.models import Models
from stemsep.progress import Monitor
from stemsep.settings.options import Runtime
from stemsep_models import Network, Variant


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--model", default="htdemucs")
    parser.add_argument("--amd-graph", choices=["whole", "bare"])
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--once", action="store_true", help="end after the first segment")
    options = parser.parse_args()

    networks = Models(None).load(options.model, Monitor()).networks
    with Scope() as scope:
        runner = open_runner(options, LoadRequest(networks, scope))
        if options.once:
            runner.run(networks[0], known.segment(networks[0]), None)
            return
        feed(runner, networks, options.seconds / 2)
        began, cpu = time.perf_counter(), time.process_time()
        count = feed(runner, networks, options.seconds)
        each, host = (time.perf_counter() - began) / count, (time.process_time() - cpu) / count
        print(
            f"{options.device}, {runner.variant(networks[0]).name}, {runner.device}: "
            f"{each * 1000:.1f} ms a segment, with {host * 1000:.1f} ms of CPU outside the worker"
            f"{card_memory()}"
        )


def open_runner(options: argparse.Namespace, request: LoadRequest) -> Runner:
    if not options.amd_graph:
        runtime = Runtime(device=options.device, precision=options.precision)
        return backends_for(runtime)[0].open(request)
    precision = "fp32" if options.precision == "fp32" else "mixed"
    variant = Variant("portable", precision, options.amd_graph)
    settings = dict(rocm.SETTINGS)
    # As MIOPEN_FIND_MODE does.
    settings["provider"] = settings["provider"] | {"cudnn_conv_algo_search": "HEURISTIC"}
    launch = Launch((PROVIDER, "CUDAExecutionProvider"), options.python, lanes=ROCM_LANES)
    worker = Worker(launch, request.scope)
    return known.load_and_check(worker, request.networks, variant, settings, "NVIDIA")


def feed(runner: Runner, networks: tuple[Network, ...], seconds: float) -> int:
    """How many segments went through, from as many threads as the engine would use."""
    end = time.perf_counter() + seconds

    def loop(_: int) -> int:
        count = 0
        while time.perf_counter() < end:
            for network in networks:
                runner.run(network, known.segment(network), None)
            count += 1
        return count

    with ThreadPoolExecutor(runner.width) as pool:
        return sum(pool.map(loop, range(runner.width)))


def card_memory() -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader"]
    return f", and {subprocess.check_output(query, text=True).splitlines()[0]} in use on the card"


if __name__ == "__main__":
    main()
