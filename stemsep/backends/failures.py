"""The ways in which a back end fails, and plain words for a runtime's error text."""

import re
from typing import NamedTuple

from stemsep.errors import Message, Remedy
from stemsep.registry import BACKENDS

NO_GPU_MEMORY = (
    "hipErrorOutOfMemory|HIP failure 2:|Not enough memory left"
    "|Memory not available to allocate buffer|Gpu allocation failed"  # MIGraphX and MIOpen
    "|CUDA_ERROR_OUT_OF_MEMORY|_STATUS_ALLOC_FAILED|DEVICE_ALLOCATION_FAILED"
    "|Failed to allocate memory for requested buffer|is smaller than requested bytes"  # an arena
)
NO_DISK = "No space left on device|Disk quota exceeded"
NO_LIBRARY = r"([\w.+-]+\.so[.\d]*): cannot open shared object file"
WARNING = r"(?m)^\S+: Warning\b.*"


class Failure(Exception):
    """A back end cannot do what was asked. The reason and the remedy are clauses."""

    def __init__(self, reason: str, log: str = "", remedy: object = "") -> None:
        self.reason, self.log, self.remedy = reason, log, Message(remedy)
        super().__init__(Message(reason, "; ", remedy) if remedy else reason)


class Absent(Failure):
    """Nothing on this machine offers it."""


class Outpaced(Failure):
    """It works, but another back end was timed as faster."""

    def __init__(self, reason: str, by: str) -> None:
        super().__init__(reason)
        self.by = by


class OverLimit(Failure):
    """Its worker was killed for taking too much time or memory."""


class Died(Failure):
    def __init__(self, reason: str, log: str, status: int) -> None:
        super().__init__(reason, log)
        self.was_stopped = -status in (1, 2, 15)  # SIGHUP, SIGINT or SIGTERM, as at a shutdown


class Wrong(Failure):
    """It ran, and its answer is no good."""


class NotFinite(Wrong):
    def __init__(self) -> None:
        super().__init__("it returned NaN or infinity")


class Interrupted(Exception):
    """The worker went away for a reason that had nothing to do with this request."""


class KnownError(NamedTuple):
    """An error text that points to the machine or the installation, and not to our graph."""

    pattern: str
    reason: str  # {0} is the pattern's group
    remedy: str | Remedy
    transient: bool = False  # the same attempt may well work later


# Tried after each back end's own. The first match wins.
COMMON_ERRORS = (
    KnownError(
        NO_LIBRARY,
        "the library {0} is missing",
        Message("install the release of ROCm or CUDA that this wheel needs, or ", Remedy.SET_UP),
    ),
    KnownError(
        r"(undefined symbol: \S+|version `\S+' not found)",
        "this wheel does not fit the installed libraries ({0})",
        Remedy.SET_UP,
    ),
    KnownError(
        "No module named 'numpy'",
        "the runtime's Python has no numpy",
        Message("install it there, or ", Remedy.SET_UP),
    ),
    KnownError(
        r"compiled using NumPy 1\.x",
        "this runtime was built for NumPy 1, and its Python has NumPy 2",
        Message("install 'numpy<2' there, or ", Remedy.SET_UP),
    ),
    KnownError(NO_GPU_MEMORY, "the GPU is out of memory", "close other programs that use it", True),
    KnownError(
        NO_DISK, "the disk is full", "make room, or move the cache with STEMSEP_CACHE_DIR", True
    ),
)


def is_transient(failure: Failure) -> bool:
    """Whether the same attempt may well work later, so that it must not be remembered."""
    if isinstance(failure, Died) and failure.was_stopped:
        return True
    return any(each.transient and re.search(each.pattern, _text(failure)) for each in _known())


def is_out_of_memory(failure: Failure) -> bool:
    return bool(re.search(NO_GPU_MEMORY, _text(failure)))


def missing_library(failure: Failure) -> str | None:
    found = re.search(NO_LIBRARY, _text(failure))
    return found[1] if found else None


def machine_fault(failure: Failure) -> Failure | None:
    """The plain version, if the cause lies in the installation and not in our graph."""
    text = _text(failure)
    for pattern, reason, remedy, _ in _known():
        if found := re.search(pattern, text):
            return Failure(reason.format(*found.groups()), failure.log, remedy)
    return None


def explained(failure: Failure) -> Failure:
    """The failure in one plain line. MIGraphX's real message is only in the log."""
    if failure.remedy:
        return failure
    if plain := machine_fault(failure):
        return plain
    reason = failure.reason.removeprefix("[ONNXRuntimeError] : ")
    starts = r"Error \w+: |MIGraphX Error: |write_buffer: |what\(\): "
    if printed := re.search(f"({starts}).*", failure.log):
        reason += f" ({printed[0]})"
    return Failure(" ".join(reason.split())[:400].rstrip("."), failure.log)


def _known() -> list[KnownError]:
    return [*(each for entry in BACKENDS.values() for each in entry.load().errors), *COMMON_ERRORS]


def _text(failure: Failure) -> str:
    """Its reason and log, less the warnings: MIOpen's harmless ones read like missing libraries."""
    return f"{failure.reason}\n{re.sub(WARNING, '', failure.log)}"
