"""How the CPU and WebGPU are set up for speed, as plain data for the worker."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from stemsep.backends.worker.routes import Settings

MAX_LANES = 8
LANE_MEMORY = 600 * 2**20  # one segment's activations and its slot
GPU_SLOTS = 4  # one in the network, one queued, and one in each transform


@dataclass(frozen=True)
class CpuPlan:
    lanes: int  # segments in the network at once
    threads: int  # for each of them
    slots: int  # segments on their way at once


def cpu_plan(jobs: int) -> CpuPlan:
    cores = usable_cores()
    lanes = jobs or max(1, min(cores, MAX_LANES, psutil.virtual_memory().available // LANE_MEMORY))
    threads = max(1, cores // lanes)
    # A lane of one thread lends its core to its own transforms; a wider one would stand idle.
    return CpuPlan(lanes, threads, slots=lanes if threads == 1 else lanes + 1)


def cpu_settings(plan: CpuPlan) -> Settings:
    # Lanes share the session's pool, and each lane's own thread works too.
    pool = plan.lanes * (plan.threads - 1) + 1
    return {
        "session": {"intra_op_num_threads": pool, "enable_mem_pattern": False},
        "shared_arena": {"arena_extend_strategy": 1},
        "bind_outputs": True,
    }


def webgpu_settings() -> Settings:
    return {
        "session": {"intra_op_num_threads": 1},
        "config": {"session.disable_cpu_ep_fallback": "1"},
        "provider": {"powerPreference": "high-performance"},
        "bind_outputs": False,
    }


def usable_cores() -> int:
    """Physical cores, within this process's affinity and its container's quota."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # no cgroup, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
