"""Starting and ending child processes, and counting the cores that they may use."""

import ctypes
import math
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

NICENESS = 5


def changed_environment(changes: Mapping[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in {**os.environ, **changes}.items() if value is not None}


def own_group() -> dict[str, Any]:
    """Arguments for Popen that keep the terminal's Ctrl-C away from the child."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"process_group": 0}


if sys.platform == "win32":

    def end_with_this_process(pid: int) -> None:
        """Have Windows end a child when we end, even if we are killed and it is suspended."""
        kernel = ctypes.windll.kernel32
        child = ctypes.c_void_p(kernel.OpenProcess(0x101, False, pid))  # SET_QUOTA, TERMINATE
        kernel.AssignProcessToJobObject(_job(), child)
        kernel.CloseHandle(child)

    @cache
    def _job() -> ctypes.c_void_p:
        kernel = ctypes.windll.kernel32
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        limits = (ctypes.c_uint32 * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, which is class 9
        limits[4] = 0x2000  # LimitFlags: KILL_ON_JOB_CLOSE
        kernel.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
        return job


def lower_priority(pid: int) -> None:
    """Lower a new child's priority, so that a window or a GPU's worker need not wait for it."""
    with suppress(psutil.Error):  # it has ended already, which its owner will see
        process = psutil.Process(pid)
        if sys.platform == "win32":
            process.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            process.nice(process.nice() + NICENESS)


def start_helper(
    module: str,
    *arguments: str,
    environment: Mapping[str, str] | None = None,
    descriptors: Sequence[int] = (),
) -> "subprocess.Popen[bytes]":
    """Run one of our modules at a low priority, with pipes to talk through."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", module, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=changed_environment({"OPENBLAS_NUM_THREADS": "1", **(environment or {})}),
        pass_fds=descriptors,
        **own_group(),
    )
    lower_priority(child.pid)
    return child


def family(pid: int) -> list[psutil.Process]:
    """A process and all its descendants, or nothing if it is gone."""
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.Error:
        return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def usable_cores() -> int:
    """Physical cores, within this process's affinity and its container's quota."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # no cgroup, or "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return cores
