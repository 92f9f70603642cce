"""How each back end is set up for speed, as plain data for the worker."""

from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from stemsep.backends.worker.routes import NO_FALLBACK, Settings
from stemsep.system.processes import usable_cores
from stemsep_models.model import Network, Variant

CORES_PER_LANE = 4  # one segment keeps about this many busy
MAX_LANES = 8
# A RoFormer's large products keep more cores busy, and its weights leave less room for lanes.
HEAVY_SEGMENT = 1e12  # operations
HEAVY_LANES = 2
LANE_MEMORY = 400 * 2**20  # one segment's activations and its slot
GPU_SLOTS = 6  # those in the network, one queued, and those that the host fills or empties
CUDA_LANES = 3  # at about 0.7 GB each in mixed precision
ROCM_LANES = 3  # at about 0.8 GB each
RUNS_PER_LANE = 100  # a second lane saves about 2 ms a segment on a large card, and costs 0.4 s
LARGE_NETWORK = 1e12  # operations in a segment, from which one lane fills a card
# ONNX Runtime's own planning would keep the encoder's buffers alive for the decoder, which doubles
# the memory. The arena alone reuses them as well.
ARENA_ALONE: dict[str, bool | int] = {"enable_mem_pattern": False, "enable_mem_reuse": False}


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
        "session": {"intra_op_num_threads": pool, **ARENA_ALONE},
        "config": {"session.set_denormal_as_zero": "1"},
        "shared_arena": {},
        "bind_outputs": True,
    }


def is_small(networks: Sequence[Network]) -> bool:
    """Whether it is one network, of so little work that launching its kernels counts."""
    return len(networks) == 1 and networks[0].operations < LARGE_NETWORK


def webgpu_settings() -> Settings:
    return {
        "session": {"intra_op_num_threads": 1},
        "config": NO_FALLBACK,
        # Shapes never change, so a buffer of the exact size is always there to reuse.
        "provider": {"powerPreference": "high-performance", "storageBufferCacheMode": "simple"},
        "bind_outputs": True,
    }


def cuda_settings(variant: Variant, networks: Sequence[Network]) -> Settings:
    is_mixed = variant.precision == "mixed"
    lanes = (CUDA_LANES if is_mixed else CUDA_LANES - 1) // len(networks)
    if any(network.operations >= LARGE_NETWORK for network in networks):
        lanes = 1
    return {
        "optimization": "ORT_DISABLE_ALL",  # it is written as it should run
        "session": {"intra_op_num_threads": 1, **ARENA_ALONE},
        "config": NO_FALLBACK,
        "provider": {
            "enable_cuda_graph": "1",
            "use_tf32": str(int(is_mixed)),
            "arena_extend_strategy": "kSameAsRequested",
            # Kernels that are chosen by timing them would give other bytes on another run.
            "cudnn_conv_algo_search": "HEURISTIC",
            "sdpa_kernel": "19",  # flash, memory-efficient or plain: cuDNN's compiles at each start
        },
        "pin_memory": True,
        "captured_lanes": max(lanes, 1),
        "runs_per_lane": RUNS_PER_LANE,
    }


def rocm_settings() -> Settings:
    """One session for all lanes, each of which gets a stream. It needs nothing of the driver."""
    return {
        "session": {"intra_op_num_threads": 1, **ARENA_ALONE},
        "config": NO_FALLBACK,
        "provider": {"arena_extend_strategy": "kSameAsRequested"},
        "bind_outputs": True,
    }
