"""Has glibc give memory back to the system. With another C library, nothing happens."""

import ctypes
import sys

from stemsep.system.processes import usable_cores

M_MMAP_THRESHOLD = -3
FEW_CORES = 2  # with more, the page faults would hold back a fast GPU


def return_freed_memory() -> None:
    """glibc keeps what each track's threads have freed, which adds up over a night."""
    _call("malloc_trim", 0)


def spare_memory_on_few_cores() -> None:
    """Large arrays then go back at once, which saves a batch 80 MB.

    It holds for the whole process, so it is for a command and not for the API.
    """
    if usable_cores() <= FEW_CORES:
        _call("mallopt", M_MMAP_THRESHOLD, 1 << 20)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and (function := getattr(ctypes.CDLL(None), name, None)):
        function(*arguments)
