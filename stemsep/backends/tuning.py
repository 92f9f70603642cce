"""How the CPU and WebGPU are set up for speed, as plain data for the worker."""

from dataclasses import dataclass

import psutil

from stemsep.backends.worker.routes import Settings
from stemsep.system.processes import usable_cores

CORES_PER_LANE = 4  # one segment keeps about this many busy
MAX_LANES = 8
# A RoFormer's large products keep more cores busy, and its weights leave less room for lanes.
HEAVY_SEGMENT = 1e12  # operations
HEAVY_LANES = 2
LANE_MEMORY = 400 * 2**20  # one segment's activations and its slot
GPU_SLOTS = 4  # one in the network, one queued, and one in each transform


@dataclass(frozen=True)
class CpuPlan:
    lanes: int  # segments in the network at once
    threads: int  # for each of them
    slots: int  # segments on their way at once


def cpu_plan(jobs: int, operations: float) -> CpuPlan:
    cores = usable_cores()
    room = psutil.virtual_memory().available // LANE_MEMORY
    most = MAX_LANES if operations < HEAVY_SEGMENT else HEAVY_LANES
    lanes = jobs or max(1, min(cores // CORES_PER_LANE, most, room))
    return CpuPlan(lanes, max(1, cores // lanes), slots=lanes + 1)


def cpu_settings(plan: CpuPlan) -> Settings:
    # Lanes share the session's pool, and each lane's own thread works too.
    pool = plan.lanes * (plan.threads - 1) + 1
    return {
        # ONNX Runtime's own planning would keep the encoder's buffers alive for the decoder,
        # which doubles the memory. The arena alone reuses them as well.
        "session": {
            "intra_op_num_threads": pool,
            "enable_mem_pattern": False,
            "enable_mem_reuse": False,
        },
        "config": {"session.set_denormal_as_zero": "1"},
        "shared_arena": {},
        "bind_outputs": True,
    }


def webgpu_settings() -> Settings:
    return {
        "session": {"intra_op_num_threads": 1},
        "config": {"session.disable_cpu_ep_fallback": "1"},
        # Shapes never change, so a buffer of the exact size is always there to reuse.
        "provider": {"powerPreference": "high-performance", "storageBufferCacheMode": "simple"},
        "bind_outputs": True,
    }
