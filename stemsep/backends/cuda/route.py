"""Our own kernels through CUDA, inside the worker."""

import hashlib
import logging
import mmap
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from stemsep import kernels
from stemsep.backends.worker.routes import NOT_INSTALLED, Route, Settings
from stemsep.kernels.cuda.driver import Driver
from stemsep.kernels.cuda.nvrtc import Nvrtc, find_nvrtc
from stemsep.kernels.cuda.program import Compiled, Program

EMPTY_KERNEL = 'extern "C" __global__ void empty() {}'


class Kernels(Route):
    def __init__(self, python: str) -> None:
        """`python` is the interpreter whose packages hold the compiler."""
        if (library := find_nvrtc(python)) is None:
            raise RuntimeError(NOT_INSTALLED)
        self._driver = Driver()
        self._compiler = Nvrtc(library)
        self._compile = partial(self._compiler.compile, capability=self._driver.capability)

    def describe(self) -> dict[str, Any]:
        return {"build": f"NVRTC {self._compiler.version}"}

    def probe(self) -> None:
        self._driver.enter()
        self._driver.module(*self._compile([EMPTY_KERNEL]))

    def load(self, path: str, settings: Settings) -> Program:
        return Program(self._driver, self._compiled(Path(path)))

    def pin(self, memory: mmap.mmap) -> None:
        try:
            self._driver.pin(np.frombuffer(memory, np.uint8))
        except RuntimeError as error:  # copies are only slower then
            logging.warning("The shared memory is not pinned: %s", error)

    def _compiled(self, graph: Path) -> Compiled:
        """It is kept beside the graph's folder, until the kernels or the compiler change."""
        file = graph.parent.with_name(f"{graph.parent.name}-sm_{self._driver.capability}.zip")
        stamp = f"{self._compiler.version} {_digest_of_kernels()}"
        with suppress(Exception):  # it is missing, damaged or out of date
            return Compiled.read(file, stamp)
        from stemsep.kernels.cuda.building import build, plan_for_cuda
        from stemsep.system.files import replacing

        compiled = build(plan_for_cuda(graph, self._driver.capability), self._compile)
        with suppress(OSError), replacing(file) as new:  # a full disk costs only the time again
            compiled.write(new, stamp)
        return compiled


def _digest_of_kernels() -> str:
    files = sorted(Path(kernels.__file__).parent.rglob("*.*"))
    code = (each.read_bytes() for each in files if each.suffix in (".py", ".cu", ".cuh"))
    return hashlib.sha256(b"".join(code)).hexdigest()
