"""What the chain needs from a back end."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from stemsep.backends.execution.runner import Runner
from stemsep.backends.execution.scope import Scope
from stemsep_models.model import Network

MAX_WIDTH = 32
TITLES = {
    "migraphx": "MIGraphX",
    "rocm": "ROCm",
    "cuda": "CUDA",
    "webgpu": "WebGPU",
    "cpu": "the CPU",
}


@dataclass(frozen=True)
class Opening:
    """One attempt to make a back end ready."""

    networks: Sequence[Network]
    scope: Scope
    # Called with the GPU's name and the stage for as long as a compile holds things up.
    compiling: Callable[[str, str], None] = lambda gpu, stage: None


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def expected(self) -> bool:
        """Whether the hardware suggests that it should work. Quick, and starts nothing."""

    def open(self, opening: Opening) -> Runner:
        """Load the networks and, on a GPU, check them. Raises Failure."""
