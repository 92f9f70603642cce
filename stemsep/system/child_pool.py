"""Child processes for codecs' work, which threads would queue up for.

PyAV hands over the interpreter's lock a dozen times for each packet. Among many threads that costs
more than the codec does, and starves those that feed the GPU.
"""

import pickle
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from threading import Lock
from typing import Self, TypeVar, cast

from stemsep.errors import StemsepError
from stemsep.progress import Monitor, Progress

FEW_CORES = 4  # with no more, few threads run at once, and children would only cost memory
SHORT_AUDIO = 30  # seconds, which a thread is through with before a child has started
_REPORT_INTERVAL = 0.05  # seconds
# Or glibc gives each block's memory back to the system, and takes page faults for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}

Value = TypeVar("Value")
_Child = subprocess.Popen[bytes]


class ChildPool:
    """A pool that threads share. It grows to as many children as there are calls at once.

    They live while any thread is in a call or in a `with` block.
    """

    def __init__(self) -> None:
        self._idle: list[_Child] = []
        self._users = self._busy = 0
        self._lock = Lock()

    @cached_property
    def is_used(self) -> bool:
        """If not, calls run in the caller's thread."""
        from stemsep.system.processes import usable_cores  # a child need not wait for psutil

        return usable_cores() > FEW_CORES

    def __enter__(self) -> Self:
        with self._lock:
            self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            children = [] if self._users else [self._idle.pop() for _ in range(len(self._idle))]
        _end(children)

    def prepare(self, count: int, module: str) -> None:
        """In a `with` block, start children until there are so many. They import `module`."""
        with self._lock:
            while self.is_used and self._busy + len(self._idle) < count:
                self._idle.insert(0, _start(module))

    def call(self, function: Callable[[], Value]) -> Value:
        """Run the function in a child. It and its result must pickle."""
        return self._call(function, Monitor()) if self.is_used else function()

    def work_on_audio(
        self, function: Callable[[Monitor], Value], seconds: float, monitor: Monitor
    ) -> Value:
        """Like `function(monitor)`, for so many seconds of audio, but with fewer reports.

        The child waits while `monitor` takes a report, and is ended if that raises.
        """
        if not self.is_used or seconds < SHORT_AUDIO:
            return function(monitor)
        return self._call(partial(_reporting, function), monitor)

    def _call(self, function: Callable[[], Value], monitor: Monitor) -> Value:
        with self:
            with self._lock:
                child = self._idle.pop() if self._idle else _start()
                self._busy += 1
            try:
                answer = _ask(child, function)
                while isinstance(answer, Progress):
                    monitor.report(answer.stage, answer.done, answer.total)
                    answer = _ask(child, None)
            except BaseException:
                _end([child])
                raise
            finally:
                with self._lock:
                    self._busy -= 1
                    if child.returncode is None:
                        self._idle.append(child)
        if isinstance(answer, Exception):
            raise answer
        return cast(Value, answer)


HELPERS = ChildPool()


def _start(*modules: str) -> _Child:
    from stemsep.system.processes import start_helper

    return start_helper(__name__, *modules, **_KEEP_MEMORY)


def _ask(child: _Child, message: object) -> object:
    assert child.stdin is not None and child.stdout is not None
    try:
        pickle.dump(message, child.stdin, pickle.HIGHEST_PROTOCOL)
        child.stdin.flush()
        return pickle.load(child.stdout)
    except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
        _end([child])
        raise StemsepError(f"A helper process died with status {child.returncode}.") from error


def _end(children: list[_Child]) -> None:
    for child in children:
        child.kill()
    for child in children:
        with suppress(OSError), child:  # closes its pipes, and waits
            pass


def _answer(message: object) -> object:
    """In a child: send the parent a message, and wait for its next."""
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()
    return pickle.load(sys.stdin.buffer)


def _reporting(function: Callable[[Monitor], Value]) -> Value:
    due = 0.0

    def report(progress: Progress) -> None:
        nonlocal due
        if time.monotonic() >= due or progress.done == progress.total:
            _answer(progress)
            due = time.monotonic() + _REPORT_INTERVAL

    return function(Monitor(report))


def _serve(modules: list[str]) -> None:
    """Runs the parent's calls. It ends with an error once the parent has gone."""
    for module in modules:
        import_module(module)
    function = pickle.load(sys.stdin.buffer)
    while True:
        try:
            result = function()
        except Exception as error:
            error.add_note(traceback.format_exc())  # for the log
            result = error
        function = _answer(result)


if __name__ == "__main__":
    _serve(sys.argv[1:])
