"""A compiled plan: its file, and running it. A warm start needs no other part of the planner."""

import queue
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Self
from zipfile import ZipFile

import msgspec
import numpy as np
from numpy.typing import NDArray

from stemsep.kernels.cuda.driver import Driver, Launch

Arrays = Mapping[str, NDArray[np.float32]]


class Place(NamedTuple):
    is_constant: bool  # or else it is in a lane's working memory
    offset: int


class Step(NamedTuple):
    module: int
    entry: str
    groups: int
    threads: int
    buffers: list[Place]


class Layout(NamedTuple):
    steps: list[Step]
    ports: dict[str, int]  # the offsets of the inputs and the outputs
    working_bytes: int


class Compiled(NamedTuple):
    layout: Layout
    modules: list[bytes]  # machine code
    constants: bytes | memoryview

    def write(self, path: Path, stamp: str) -> None:
        with ZipFile(path, "w") as file:
            file.comment = stamp.encode()
            file.writestr("layout", msgspec.json.encode(self.layout))
            file.writestr("modules", msgspec.msgpack.encode(self.modules))
            file.writestr("constants", self.constants)

    @classmethod
    def read(cls, path: Path, stamp: str) -> Self:
        """Raises if the file has another stamp, or a checksum fails."""
        with ZipFile(path) as file:
            if file.comment != stamp.encode():
                raise ValueError(f"{path} is from other kernels, or another compiler")
            layout = msgspec.json.decode(file.read("layout"), type=Layout)
            return cls(layout, msgspec.msgpack.decode(file.read("modules")), file.read("constants"))


class Program:
    """A compiled plan on the card. Threads that call it at once each get a lane."""

    def __init__(self, driver: Driver, compiled: Compiled) -> None:
        self.driver, self.layout = driver, compiled.layout
        driver.enter()
        self.modules = [driver.module(each) for each in compiled.modules]
        constants, stream = np.frombuffer(compiled.constants, np.uint8), driver.stream()
        self.constants = driver.allocate(constants.size) if constants.size else 0
        driver.upload(constants, self.constants, stream)
        driver.wait(stream)
        self._free: queue.SimpleQueue[Lane] = queue.SimpleQueue()

    def __call__(self, inputs: Arrays, outputs: Arrays) -> None:
        self.driver.enter()
        try:
            lane = self._free.get_nowait()
        except queue.Empty:
            lane = Lane(self)
        lane.run(inputs, outputs)
        self._free.put(lane)


class Lane:
    """Working memory and a stream. Other lanes fill what a small kernel leaves of the card."""

    def __init__(self, program: Program) -> None:
        self._driver, layout = program.driver, program.layout
        working = self._driver.allocate(layout.working_bytes)
        self._ports = {name: working + offset for name, offset in layout.ports.items()}

        def address(place: Place) -> int:
            return (program.constants if place.is_constant else working) + place.offset

        self.launches = [
            Launch(
                self._driver.function(program.modules[step.module], step.entry),
                step.groups,
                step.threads,
                list(map(address, step.buffers)),
            )
            for step in layout.steps
        ]
        self._graph, self._stream = self._driver.graph(self.launches), self._driver.stream()

    def run(self, inputs: Arrays, outputs: Arrays) -> None:
        driver, stream = self._driver, self._stream
        for name, array in inputs.items():
            driver.upload(array, self._ports[name], stream)
        driver.launch(self._graph, stream)
        for name, array in outputs.items():
            driver.download(self._ports[name], array, stream)
        driver.wait(stream)
