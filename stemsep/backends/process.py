"""Starting a worker process, asking it things, and making sure that it ends."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from stemsep.errors import Cancelled, raise_if_cancelled

TICK = 0.05  # how often a wait looks at its cancel event, in seconds
LOG_LINES = 400


class Failure(Exception):
    """A back end cannot do what was asked. The text is the reason, as a clause."""

    def __init__(self, reason: str, log: str = "") -> None:
        super().__init__(reason)
        self.log = log


class Interrupted(Exception):
    """The worker went away for a reason that had nothing to do with this request."""


@dataclass(frozen=True)
class Launch:
    """What starts a worker."""

    route: str
    python: str = sys.executable
    environment: Mapping[str, str] = field(default_factory=dict)
    lanes: int = 1  # segments that it works on at once
    slots: int = 1  # segments that may be on their way at once


def detached() -> dict[str, Any]:
    """Arguments for Popen that keep the terminal's Ctrl-C away from the child."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


class Worker:
    def __init__(self, launch: Launch, descriptors: tuple[int, ...] = ()) -> None:
        self._log: deque[str] = deque(maxlen=LOG_LINES)
        self._pending: dict[int, Future[Any]] = {}
        self._ids = itertools.count()
        self._answers = 0
        self._lock = threading.Lock()
        self._ended = False
        self._verdict: Exception | None = None
        started: Future[subprocess.Popen[bytes]] = Future()
        # Linux kills the worker when the thread that started it ends, so its reader starts it.
        self._reader = threading.Thread(
            target=self._live, args=(launch, descriptors, started), daemon=True
        )
        self._reader.start()
        self._process = started.result()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def log(self) -> str:
        """The last of what the runtime printed, which is often the only place for the cause."""
        return "\n".join(self._log.copy())

    def send(self, do: str, **arguments: Any) -> Future[Any]:
        answer: Future[Any] = Future()
        with self._lock:
            if self._ended:
                answer.set_exception(self._take_verdict())
                return answer
            number = next(self._ids)
            self._pending[number] = answer
            assert self._process.stdin is not None
            with suppress(OSError):  # a dead worker is the reader's to report
                line = json.dumps({"id": number, "do": do, **arguments}) + "\n"
                self._process.stdin.write(line.encode())
                self._process.stdin.flush()
        return answer

    def result(self, answer: Future[Any], limit: float, cancel: threading.Event | None) -> Any:
        """Wait for an answer. A worker that answers nobody for `limit` seconds is killed."""
        silent, answers = 0.0, self._answers
        while not wait([answer], TICK).done:
            raise_if_cancelled(cancel)
            # Counting ticks leaves out the time for which the machine or this process slept.
            silent, answers = silent + TICK if answers == self._answers else 0, self._answers
            if silent > limit:
                self.kill(Failure(f"its worker hung, with no answer in {limit:g} s", self.log))
        return answer.result()

    def kill(self, verdict: Exception | None = None) -> None:
        """The oldest open request raises `verdict`, and the others raise Interrupted."""
        with self._lock:
            if self._ended:
                return
            self._verdict = verdict or Interrupted()
            with suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self.pid, signal.SIGKILL)  # a compiler has children of its own
        self._reader.join(1)  # a process inside a stuck driver call cannot be reaped
        self._end(Interrupted())

    def _live(
        self, launch: Launch, descriptors: tuple[int, ...], started: Future[subprocess.Popen[bytes]]
    ) -> None:
        try:
            process = subprocess.Popen(
                [launch.python, str(Path(__file__).with_name("worker")), str(launch.lanes)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                # NumPy only copies here, and its idle BLAS threads would spin at the start.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **launch.environment},
                pass_fds=descriptors,
                **detached(),
            )
        except OSError as error:
            started.set_exception(Failure(f"cannot start {launch.python}: {error.strerror}"))
            return
        started.set_result(process)
        logger = threading.Thread(target=self._keep_log, args=(process,), daemon=True)
        logger.start()
        assert process.stdin is not None and process.stdout is not None
        with process.stdout:
            for line in process.stdout:
                self._receive(line)
        status = process.wait()
        logger.join(0.5)
        self._end(Failure(f"its worker {_describe_exit(status)}", self.log))
        with suppress(OSError):
            process.stdin.close()

    def _keep_log(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stderr is not None
        with process.stderr:
            for line in process.stderr:
                self._log.append(line.decode(errors="replace").rstrip())

    def _receive(self, line: bytes) -> None:
        if not line.startswith(b'{"id": '):  # printed while the interpreter was starting
            return
        reply = json.loads(line)
        with self._lock:
            answer = self._pending.pop(reply["id"], None)
            self._answers += 1
        if answer is None:
            return
        if "error" in reply:
            threading.Event().wait(TICK)  # lets the log catch up
            answer.set_exception(Failure(reply["error"], self.log))
        else:
            answer.set_result(reply["result"])

    def _end(self, verdict: Exception) -> None:
        with self._lock:
            if not self._ended:
                self._ended, self._verdict = True, self._verdict or verdict
            for answer in self._pending.values():
                answer.set_exception(self._take_verdict())
            self._pending.clear()

    def _take_verdict(self) -> Exception:
        """One death is one failure, however many requests it ends."""
        verdict, self._verdict = self._verdict, None
        return verdict or Interrupted()


def _describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"died of signal {-status} ({signal.strsignal(-status)})"


class Scope:
    """Ends everything that was started in it, from any thread."""

    def __init__(self, cancel: threading.Event | None = None) -> None:
        self.cancel = cancel or threading.Event()  # waits in this scope watch it
        self._owns_cancel = cancel is None
        self._closers: list[Callable[[], None]] | None = []
        self._lock = threading.Lock()

    def add(self, close: Callable[[], None]) -> None:
        with self._lock:
            if self._closers is not None:
                self._closers.append(close)
                return
        close()
        raise Cancelled

    def close(self) -> None:
        if self._owns_cancel:
            self.cancel.set()
        with self._lock:
            closers, self._closers = self._closers or [], None
        for close in closers:
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
