"""Our own kernels, inside the worker."""

from pathlib import Path
from typing import Any

from stemsep.backends.worker.routes import Program, Route, Settings, installed


class Kernels(Route):
    def __init__(self, *flags: str) -> None:
        """The flag "software" lets it take an adapter that is no GPU."""
        installed("wgpu")
        from stemsep.kernels.webgpu.adapters import best_adapter
        from stemsep.kernels.webgpu.gpu import Gpu

        self._gpu = Gpu(best_adapter(accept_software="software" in flags))

    def describe(self) -> dict[str, Any]:
        return {"device": self._gpu.name}

    def probe(self) -> None:
        """Opening the device has reached it already."""

    def load(self, path: str, settings: Settings) -> Program:
        return self._gpu.load(Path(path))
