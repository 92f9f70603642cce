"""Child processes for codecs' work, which threads would queue up for.

PyAV hands over the interpreter's lock a dozen times for each packet. Among many threads that costs
more than the codec does, and starves those that feed the GPU.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Self, TypeVar, cast

from stemsep.progress import Monitor, Progress
from stemsep.system import children
from stemsep.system.children import Child, Template
from stemsep.system.processes import usable_cores

FEW_CORES = 4  # with no more, few threads run at once, and children would only cost memory
SHORT_AUDIO = 30  # seconds, which a thread is through with before a child has started
FORKS = sys.platform == "linux"  # macOS's libraries do not outlive a fork
_REPORT_INTERVAL = 0.05  # seconds

Value = TypeVar("Value")


class ChildPool:
    """A pool that threads share. It grows to as many children as there are calls at once.

    They live while any thread is in a call or in a `with` block.
    """

    def __init__(self, *, is_used: bool) -> None:
        self.is_used = is_used  # if not, calls run in the caller's thread
        self._idle: list[Child] = []
        self._template: Template | None = None
        self._users, self._lock = 0, Lock()

    def __enter__(self) -> Self:
        with self._lock:
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users:
                return
            idle, template, self._idle, self._template = self._idle, self._template, [], None
        children.end(idle)
        if template:
            template.close()

    @property
    def has_idle_child(self) -> bool:
        return bool(self._idle)

    def prepare(self, module: str) -> None:
        """If some thread is in a `with` block, have the module imported for later children now."""
        with self._lock:
            if self.is_used and FORKS and self._users and not self._template:
                self._template = Template(module)

    def call(self, function: Callable[[], Value]) -> Value:
        """Run the function in a child. It and its result must pickle."""
        return self._call(function, Monitor()) if self.is_used else function()

    def run(self, function: Callable[[Monitor], Value], monitor: Monitor) -> Value:
        """Like `function(monitor)`, but with fewer reports.

        The child waits while `monitor` takes a report, and is ended if that raises.
        """
        if not self.is_used:
            return function(monitor)
        return self._call(partial(_reporting, function), monitor)

    def _call(self, function: Callable[[], Value], monitor: Monitor) -> Value:
        with self:
            child = self._take(function)
            try:
                reply = child.ask(function)
                while isinstance(reply, Progress):
                    monitor.report(reply.stage, reply.done, reply.total)
                    reply = child.ask(None)
            except BaseException:
                children.end([child])
                raise
            with self._lock:
                self._idle.append(child)
        return cast(Value, reply)

    def _take(self, function: object) -> Child:
        with self._lock:
            if self._idle:
                return self._idle.pop()
            if self._template and self._template.child.status is not None:
                self._template.close()
                self._template = None
            template = self._template = self._template or (Template() if FORKS else None)
        return template.fork(function) if template else children.spawn()


HELPERS = ChildPool(is_used=usable_cores() > FEW_CORES)


def _reporting(function: Callable[[Monitor], Value]) -> Value:
    due = 0.0

    def report(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due or progress.done == progress.total:
            children.answer(progress)
            due = time.monotonic() + _REPORT_INTERVAL

    return function(Monitor(report))
