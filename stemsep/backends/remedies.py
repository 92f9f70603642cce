"""From a runtime's error text to a plain reason, and what to do about it."""

import re

from stemsep.backends.failures import Died, Failure

CLEAN_WHEEL = "stemsep setup --wheel onnxruntime-migraphx==1.27.1"
NO_DEVICE = "no ROCm-capable device is detected"
NO_GPU_MEMORY = (
    "hipErrorOutOfMemory|HIP failure 2:|OUT_OF_DEVICE_MEMORY|E_OUTOFMEMORY"
    "|Memory not available to allocate buffer|Gpu allocation failed"  # MIGraphX and MIOpen
)
NO_DISK = "No space left on device|Disk quota exceeded"
NO_LIBRARY = r"([\w.+-]+\.so[.\d]*): cannot open shared object file"

# Pattern, reason, remedy. The first match wins, and {0} is the pattern's group.
KNOWN = [
    (
        r"(libmigraphx[\w.]*): cannot open shared object file",
        "the library {0} is missing",
        "install MIGraphX (the package migraphx), then run 'stemsep setup'",
    ),
    (
        r"(libvulkan\.so[.\d]*)",
        "the Vulkan loader, {0}, cannot be loaded",
        "install it (libvulkan1, vulkan-loader or vulkan-icd-loader) and your GPU's Vulkan driver",
    ),
    (
        NO_LIBRARY,
        "the library {0} is missing",
        "install the ROCm release that this wheel was built for, "
        "or run 'stemsep setup' to get the wheel for yours",
    ),
    (
        r"cannot enable executable stack",
        "this wheel needs an executable stack, which glibc 2.41 and newer refuse",
        f"install one that does not, such as a third party's with '{CLEAN_WHEEL}'",
    ),
    (
        r"(undefined symbol: \S+|version `\S+' not found)",
        "this wheel does not fit the installed libraries ({0})",
        "run 'stemsep setup'",
    ),
    (
        r"No module named '(numpy)'",
        "the runtime's Python has no {0}",
        "install it there, or run 'stemsep setup'",
    ),
    (
        r"compiled using NumPy 1\.x",
        "this runtime was built for NumPy 1, and its Python has NumPy 2",
        "install 'numpy<2' there, or run 'stemsep setup'",
    ),
    (
        NO_DEVICE,
        "ROCm finds no GPU (no ROCm-capable device is detected)",
        "check that 'rocminfo' lists it, and that you are in the render and video groups",
    ),
    (
        r"(invalid device function|hipErrorNoBinaryForGpu|TensileLibrary)",
        "this ROCm has no code for the card ({0})",
        "use a ROCm release that supports it, or WebGPU",
    ),
    (
        NO_GPU_MEMORY,
        "the GPU is out of memory",
        "close other programs that use it",
    ),
    (NO_DISK, "the disk is full", "make room, or move the cache with STEMSEP_CACHE_DIR"),
    (
        r'ORT runtime version "([^"]+)" is below the minimum',
        "ONNX Runtime {0} is too old for WebGPU",
        "reinstall stemsep, and let 'stemsep setup' keep AMD's wheel apart from it",
    ),
    (
        r"Failed to get a WebGPU adapter",
        "WebGPU finds no usable GPU",
        "install or update the graphics driver (on Linux, its Vulkan part too)",
    ),
]


def is_passing(failure: Failure) -> bool:
    """Whether the same attempt may well work later, so that it must not be remembered."""
    if isinstance(failure, Died) and failure.was_stopped:
        return True
    return bool(re.search(f"{NO_DEVICE}|{NO_GPU_MEMORY}|{NO_DISK}", failure.reason + failure.log))


def of_the_machine(failure: Failure) -> Failure | None:
    """The plain version, if the cause lies in the installation and not in our graph."""
    for pattern, reason, remedy in KNOWN:
        if found := re.search(pattern, f"{failure.reason}\n{failure.log}"):
            return Failure(reason.format(*found.groups()), failure.log, remedy)
    return None


def explained(failure: Failure) -> Failure:
    """Fit for one line. MIGraphX's real message is only in the log."""
    if failure.remedy:
        return failure
    if plain := of_the_machine(failure):
        return plain
    reason = failure.reason.removeprefix("[ONNXRuntimeError] : ")
    starts = r"Error \w+: |MIGraphX Error: |write_buffer: |what\(\): "
    if printed := re.search(f"({starts}).*", failure.log):
        reason += f" ({printed[0]})"
    return Failure(" ".join(reason.split())[:400].rstrip("."), failure.log)
