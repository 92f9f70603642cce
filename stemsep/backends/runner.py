"""A worker with its graphs loaded, which turns segments into stems."""

import math
import mmap
import os
import queue
from collections.abc import Sequence
from contextlib import suppress
from threading import Event
from typing import Any

import numpy as np

from stemsep.backends import limits
from stemsep.backends.process import TICK, Failure, Interrupted, Launch, Scope, Worker
from stemsep.backends.worker import memory
from stemsep.backends.worker.routes import Settings
from stemsep.errors import raise_if_cancelled
from stemsep_models.model import Graph, Network, Samples, Variant

ALIGNMENT = 4096


class NotFinite(Failure):
    def __init__(self) -> None:
        super().__init__("it returned NaN or infinity")


class Runner:
    def __init__(
        self, launch: Launch, graphs: Sequence[tuple[Network, Variant]], scope: Scope
    ) -> None:
        """Starts the worker, which imports its runtime while the caller prepares the graphs."""
        self.width = launch.slots
        self.device = ""  # for people to read; whoever opens the back end knows it
        self.last_seconds = 0.0  # what the network took for the latest segment
        self.variants = {network.weights_hash: variant for network, variant in graphs}
        self._graphs = {net.weights_hash: net.graph(variant) for net, variant in graphs}
        self._limit = limits.segment_seconds(on_gpu=launch.route != "cpu")
        self._cancel = scope.cancel

        slot_size = max(_layouts(graph)[1] for graph in self._graphs.values())
        size = slot_size * launch.slots
        # Last in, first out: a slot that is never needed is never touched, and takes no memory.
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(0, size, slot_size):
            self._free.put(slot)
        address = memory.create(size)
        descriptors = (address,) if isinstance(address, int) else ()
        try:
            self._memory: mmap.mmap | None = memory.attach(address, size)
            self.worker = Worker(launch, descriptors)
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        scope.add(self.close)
        self._opened = self.worker.send("open", route=launch.route)
        self.worker.send("attach", address=address, size=size)

    def describe(self) -> dict[str, Any]:
        """What the runtime says of itself. Raises Failure if it did not load."""
        return dict(self.worker.result(self._opened, limits.load_seconds(), self._cancel))

    def load(self, network: Network, settings: Settings, limit: float | None = None) -> None:
        name = network.weights_hash
        graph = self._graphs[name]
        path = str(graph.file())
        self.describe()
        loaded = self.worker.send(
            "load", name=name, path=path, settings=settings, layouts=_layouts(graph)[0]
        )
        self.worker.result(loaded, limit or limits.load_seconds(), self._cancel)

    def run(
        self, network: Network, segment: Samples, cancel: Event | None, limit: float | None = None
    ) -> Samples:
        """The transforms run in the calling thread, beside the network's work for other threads."""
        graph = self._graphs[network.weights_hash]
        (inputs, outputs), _ = _layouts(graph)
        slot, shared = self._take_slot(cancel)
        answer = None
        try:
            decode = graph.encode(segment, memory.arrays(shared, slot, inputs))
            answer = self.worker.send("run", name=network.weights_hash, slot=slot)
            self.last_seconds = self.worker.result(answer, limit or self._limit, cancel)
            with np.errstate(all="ignore"):
                stems = decode(memory.arrays(shared, slot, outputs))
        finally:
            if answer is None:
                self._free.put(slot)
            else:  # after a cancel the worker still writes to the slot
                answer.add_done_callback(lambda _: self._free.put(slot))
        if not np.isfinite(stems).all():
            raise NotFinite
        return stems

    def close(self) -> None:
        self._memory = None  # unmapped with its last view
        self.worker.kill()

    def _take_slot(self, cancel: Event | None) -> tuple[int, mmap.mmap]:
        while (shared := self._memory) is not None:
            raise_if_cancelled(cancel)
            with suppress(queue.Empty):
                return self._free.get(timeout=TICK), shared
        raise Interrupted


def _layouts(graph: Graph) -> tuple[list[memory.Layout], int]:
    """Where the inputs and the outputs lie in a slot, and the slot's size."""
    layouts: list[memory.Layout] = []
    end = 0
    for shapes in (graph.input_shapes, graph.output_shapes):
        layout = {}
        for name, shape in shapes.items():
            layout[name] = (end, shape)
            end += math.ceil(math.prod(shape) * 4 / ALIGNMENT) * ALIGNMENT
        layouts.append(layout)
    return layouts, end
