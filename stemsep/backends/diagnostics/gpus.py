"""The GPUs that can work side by side."""

from contextlib import suppress

from stemsep.backends import hardware
from stemsep.backends.amd import runtimes, wheels
from stemsep.backends.cuda import setup as cuda
from stemsep.backends.failures import Failure
from stemsep.backends.installs import registry
from stemsep.backends.scope import Scope


def usable_gpus() -> list[str]:
    """A device name for each GPU that has a runtime, such as `migraphx:1`, best first.

    WebGPU chooses its own card, so it is listed only where there is nothing else.
    """
    return _amd() + _nvidia() or ["webgpu"] * hardware.may_have_gpu()


def _amd() -> list[str]:
    gpus = [gpu for gpu in hardware.amd_gpus() if gpu.number is not None]
    # The owner of a card that AMD does not support may still have made ROCm work on it.
    gpus = [gpu for gpu in gpus if wheels.is_supported(gpu.gfx) or gpu.gfx == gpus[0].gfx]
    for backend in ("migraphx", "rocm") if runtimes.expected() else ():
        for gpu in gpus:  # one that answers shows that the runtime loads
            with suppress(Failure), Scope() as scope:
                runtimes.find(backend, gpu.number, scope)
                return [f"{backend}:{each.number}" for each in gpus]
    return []


def _nvidia() -> list[str]:
    gpus = hardware.nvidia_gpus(ask_driver=True) if registry.cuda_python() else []
    return [f"cuda:{gpu.number}" for gpu in gpus if gpu.number is not None and not cuda.unfit(gpu)]
