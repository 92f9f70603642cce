"""The CPU back end."""

import logging
from dataclasses import replace

import psutil

from stemsep.backends.backend import MAX_WIDTH, Backend, Finding, LoadRequest
from stemsep.backends.execution.process import Launch, Scope, Worker
from stemsep.backends.execution.runner import LARGE_NETWORK, Runner
from stemsep.backends.failures import Failure
from stemsep.backends.worker.routes import ARENA_ALONE, PROVIDER, Settings
from stemsep.system.processes import lower_priority, usable_cores
from stemsep_models.model import Variant

ROUTE = (PROVIDER, "CPUExecutionProvider")
PAIRS_ROUTE = ("stemsep.backends.cpu.pairs:Pairs",)
CORES_PER_LANE = 4  # one segment keeps about this many busy
MAX_LANES = 8
# A RoFormer's large products keep more cores busy, and its weights leave less room for lanes.
LARGE_LANES = 2
LANE_MEMORY = 400 * 2**20  # one segment's activations and its slot
# One region, whose free blocks can join and are always split, so that fewer pages get touched.
ARENA = {"initial_chunk_size_bytes": 2**30, "max_dead_bytes_per_chunk": 2**16}

log = logging.getLogger(__name__)


class Cpu(Backend):
    name = "cpu"
    title = "the CPU"

    def open(self, request: LoadRequest) -> Runner:
        from stemsep.backends.cpu import bf16  # its check asks this class for the right answer

        operations = max(network.operations for network in request.networks)
        tries_bf16 = self.precision != "fp32" and bf16.suits(request.networks)
        may_pair = len(request.networks) == 1 and not tries_bf16
        lanes = min(self.jobs, MAX_WIDTH) or default_lanes(operations, may_pair=may_pair)
        threads = lanes * max(1, usable_cores() // lanes)
        launch = Launch(ROUTE, lanes=lanes, slots=min(lanes + 1, MAX_WIDTH), on_gpu=False)
        if tries_bf16:
            runner = _start(replace(launch, route=bf16.ROUTE), request, bf16.VARIANT, threads)
            try:
                for network in request.networks:
                    bf16.load(runner, network, threads)
                return runner
            except Failure as failure:
                runner.worker.kill()
                log.warning("Not in bf16: %s", failure)

        variant = Variant("cpu", "int8" if self.precision == "int8" else "fp32")
        is_paired = may_pair and lanes == threads == 2
        launch = replace(launch, route=PAIRS_ROUTE, slots=2) if is_paired else launch
        runner = _start(launch, request, variant, threads)
        # Lanes share the session's pool, and each lane's own thread works too.
        pool = threads if is_paired else threads - lanes + 1
        settings: Settings = {
            "session": {"intra_op_num_threads": pool, **ARENA_ALONE},
            "config": {"session.set_denormal_as_zero": "1"},
            "shared_arena": ARENA,
            "bind_outputs": True,
        }
        for network in request.networks:
            runner.load(network, settings)
        return runner

    def diagnose(self, scope: Scope) -> Finding:
        build = Worker(Launch(ROUTE), scope).describe()["build"]
        return Finding(self.name, "working", f"{usable_cores()} cores, with {build}")


def _start(launch: Launch, request: LoadRequest, variant: Variant, threads: int) -> Runner:
    graphs = [(network, variant) for network in request.networks]
    device = "1 thread" if threads == 1 else f"{threads} threads"
    runner = Runner(Worker(launch, request.scope), graphs, device)
    lower_priority(runner.worker.pid)
    return runner


def default_lanes(operations: float, *, may_pair: bool) -> int:
    """How many segments to work on at once."""
    cores, is_large = usable_cores(), operations >= LARGE_NETWORK
    wanted = 2 if cores == 2 and may_pair and not is_large else cores // CORES_PER_LANE
    room = psutil.virtual_memory().available // LANE_MEMORY
    return max(1, min(wanted, LARGE_LANES if is_large else MAX_LANES, room))
