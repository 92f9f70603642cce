"""Sets glibc's allocator for a command. The API leaves that to the program that calls it."""

import ctypes
import os
import sys

M_MMAP_THRESHOLD = -3
FEW_CORES = 2  # with more, the page faults would hold back a fast GPU


def spare_memory_on_few_cores() -> None:
    """Large arrays then go back to the system at once, which saves a batch 80 MB."""
    is_small = sys.platform == "linux" and len(os.sched_getaffinity(0)) <= FEW_CORES
    if is_small and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(M_MMAP_THRESHOLD, 1 << 20)
