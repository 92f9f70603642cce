"""Answers requests, one line of JSON each, until the pipe closes."""

import ctypes
import json
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from typing import Any, NoReturn, TextIO

from stemsep.backends.worker import memory, routes

PR_SET_PDEATHSIG = 1


class Service:
    """Carries out requests, with one method for each kind."""

    def __init__(self) -> None:
        self._graphs: dict[str, tuple[routes.Program, memory.Layout, memory.Layout]] = {}
        self._running = 0
        self._finished = threading.Condition()

    def open(self, route: list[str]) -> dict[str, Any]:
        self._route = resolve_name(route[0])(*route[1:])
        return dict(self._route.describe())

    def probe(self) -> None:
        self._route.probe()

    def attach(self, address: memory.Address, size: int) -> None:
        self._memory = memory.attach(address, size)

    def load(
        self, name: str, path: str, settings: routes.Settings, layouts: list[memory.Layout]
    ) -> None:
        os.environ.update(settings.get("environment", {}))
        program = self._route.load(path, settings)
        if not self._graphs:
            self._route.pin(self._memory)
        self._graphs[name] = (program, layouts[0], layouts[1])

    def run(self, name: str, slot: int, lanes: int) -> float:
        """Run a slot's segment once fewer than `lanes` are running, and return its seconds."""
        program, *layouts = self._graphs[name]
        with self._finished:
            self._finished.wait_for(lambda: self._running < lanes)
            self._running += 1
        try:
            began = time.perf_counter()
            program(*(memory.arrays(self._memory, slot, layout) for layout in layouts))
            return time.perf_counter() - began
        finally:
            with self._finished:
                self._running -= 1
                self._finished.notify_all()


def main() -> NoReturn:
    _die_with_parent()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    requests, replies = _take_pipes()
    service, writing = Service(), threading.Lock()

    def answer(request: dict[str, Any]) -> None:
        reply = {"id": request.pop("id")}
        try:
            reply["result"] = getattr(service, request.pop("do"))(**request)
        except Exception as error:
            reply["error"] = _root_cause(error)
        with writing:
            print(json.dumps(reply), file=replies, flush=True)

    # Only segments run side by side. With one lane a GPU sees a single thread throughout.
    lanes = int(sys.argv[1])
    in_order = ThreadPoolExecutor(1)
    side_by_side = ThreadPoolExecutor(lanes) if lanes > 1 else in_order
    for line in requests:
        request = json.loads(line)
        (side_by_side if request["do"] == "run" else in_order).submit(answer, request)
    os._exit(0)


def _die_with_parent() -> None:
    """Have Linux end this process with its parent. In a compile, nobody reads the pipe."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def _take_pipes() -> tuple[TextIO, TextIO]:
    """Runtimes print to standard output, so send that to the log and keep the pipes private."""
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes


def _root_cause(error: BaseException) -> str:
    """The first error's text. ONNX Runtime 1.22 adds that of a retry on the CPU on top."""
    while error.__cause__ is not None:
        error = error.__cause__
    return str(error).strip() or type(error).__name__
