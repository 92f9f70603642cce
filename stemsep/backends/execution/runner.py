"""A worker with its graphs loaded, which turns segments into stems."""

import math
import mmap
import queue
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from threading import Event, Lock

from stemsep.backends import limits
from stemsep.backends.execution.process import TICK, Worker
from stemsep.backends.execution.recycling import RecycledArrays
from stemsep.backends.failures import Failure, NotFinite, is_out_of_memory
from stemsep.backends.limits import Limit
from stemsep.backends.worker import memory
from stemsep.backends.worker.routes import Settings
from stemsep.errors import raise_if_cancelled
from stemsep.system.notices import notices
from stemsep_models.model import Graph, Network, Samples, Variant

ALIGNMENT = 4096
LARGE_NETWORK = 1e12  # operations in a segment, from which one segment fills a card


def network_key(network: Network) -> str:
    """A network's name in a worker. Two models may give the same weights different segments."""
    return f"{network.weights_hash}-{network.segment_length}"


class Runner:
    def __init__(
        self, worker: Worker, graphs: Sequence[tuple[Network, Variant]], device: str = ""
    ) -> None:
        self.worker = worker
        self.width = worker.launch.slots
        self.lanes = worker.launch.lanes  # fewer once the GPU has run out of memory
        self.device = device  # for people to read
        self.compile_seconds: float | None = None  # what its programs once took to make
        self.last_seconds = 0.0  # what the network took for the latest segment
        self.precision = " and ".join(sorted({variant.precision for _, variant in graphs}))
        self._variants = {network_key(network): variant for network, variant in graphs}
        self._graphs = {network_key(network): network.graph(variant) for network, variant in graphs}
        self._limit = limits.segment(on_gpu=worker.launch.on_gpu)

        slot_size = max(_layouts(graph)[1] for graph in self._graphs.values())
        size = slot_size * self.width
        # Last in, first out: a slot that is never needed is never touched, and takes no memory.
        self._free: queue.LifoQueue[int] = queue.LifoQueue()
        for slot in range(0, size, slot_size):
            self._free.put(slot)
        self._arrays = RecycledArrays()
        self._lock = Lock()
        self._abandoned: list[Future[float]] = []
        worker.shared.allocate(size)
        worker.send("attach", address=worker.shared.address, size=size)

    def variant(self, network: Network) -> Variant:
        return self._variants[network_key(network)]

    def load(self, network: Network, settings: Settings, limit: Limit | None = None) -> None:
        graph = self._graphs[network_key(network)]
        path = str(graph.file(self.worker.scope.cancel))
        request = {"path": path, "settings": settings, "layouts": _layouts(graph)[0]}
        self.worker.describe()
        self.worker.ask("load", limit or limits.load(), name=network_key(network), **request)

    def run(
        self, network: Network, segment: Samples, cancel: Event | None, limit: Limit | None = None
    ) -> Samples:
        """The stems of a segment. If the GPU runs out of memory, it gets fewer at once."""
        while True:
            lanes = self.lanes
            try:
                return self._run(network, segment, lanes, cancel, limit or self._limit)
            except Failure as failure:
                # The log would still hold an earlier segment's trouble.
                if lanes == 1 or not is_out_of_memory(Failure(failure.reason)):
                    raise
            with self._lock:
                if self.lanes == lanes:  # segments that fail together have failed once
                    self.lanes -= 1
                    count = "1 segment" if self.lanes == 1 else f"{self.lanes} segments"
                    notices.info(
                        "%s is short of memory, so it gets %s at a time.", self.device, count
                    )

    def _run(
        self, network: Network, segment: Samples, lanes: int, cancel: Event | None, limit: Limit
    ) -> Samples:
        """Run a segment once. Its transforms take this thread, while the worker runs others."""
        graph = self._graphs[network_key(network)]
        (inputs, outputs), _ = _layouts(graph)
        slot, shared = self._take_slot(cancel)
        answer = None
        try:
            decode = graph.encode(segment, memory.arrays(shared, slot, inputs))
            answer = self.worker.send("run", name=network_key(network), slot=slot, lanes=lanes)
            self.last_seconds = self.worker.result(answer, limit, cancel)
            results = {
                name: _checked_copy(array, self._arrays)
                for name, array in memory.arrays(shared, slot, outputs).items()
            }
        finally:
            if answer is None or answer.done():
                self._free.put(slot)
            else:  # after a cancel the worker still writes to the slot
                self._abandoned.append(answer)
                answer.add_done_callback(self._abandoned.remove)
                answer.add_done_callback(lambda _: self._free.put(slot))
        return decode(results)

    def _take_slot(self, cancel: Event | None) -> tuple[int, mmap.mmap]:
        while (shared := self.worker.shared.memory) is not None:
            raise_if_cancelled(cancel)
            with suppress(queue.Empty):
                return self._free.get(timeout=TICK), shared
            with suppress(IndexError):  # if the worker hangs on one of these, nobody else sees it
                self.worker.result(self._abandoned[0], self._limit, cancel)
        raise self.worker.verdict()


def _checked_copy(array: Samples, arrays: RecycledArrays) -> Samples:
    """Copy an array, or raise NotFinite."""
    copy = arrays.empty(array.shape)
    copy[...] = array
    if not (math.isfinite(copy.min()) and math.isfinite(copy.max())):  # both pass a NaN on
        raise NotFinite
    return copy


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
