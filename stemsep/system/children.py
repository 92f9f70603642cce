"""Child processes that run one pickled function after another, and two ways of starting them."""

import os
import pickle
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from threading import Lock
from typing import IO, Any, NoReturn

from stemsep.errors import StemsepError
from stemsep.system.processes import start_helper

# Or glibc gives each block's memory back to the system, and takes page faults for the next.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}


@dataclass
class Child:
    """For one thread at a time."""

    requests: IO[bytes]
    replies: IO[bytes]
    kill: Callable[[], object]
    wait: Callable[[], int]
    status: int | None = None  # once it has ended

    def ask(self, message: object) -> Any:
        """Send a function, or what `answer` is to return there, and wait for the next message."""
        try:
            pickle.dump(message, self.requests, pickle.HIGHEST_PROTOCOL)
            self.requests.flush()
            reply = pickle.load(self.replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            end([self])
            raise StemsepError(f"A helper process died with status {self.status}.") from error
        except BaseException:
            end([self])
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply


def end(children: list[Child]) -> None:
    living = [child for child in children if child.status is None]
    for child in living:
        with suppress(ProcessLookupError):
            child.kill()
    for child in living:
        child.status = child.wait()
        child.replies.close()
        with suppress(OSError):
            child.requests.close()


def spawn(*modules: str, descriptors: Sequence[int] = ()) -> Child:
    """A child that begins by importing the modules."""
    process = start_helper(__name__, *modules, environment=_KEEP_MEMORY, descriptors=descriptors)
    assert process.stdin is not None and process.stdout is not None
    return Child(process.stdin, process.stdout, process.kill, process.wait)


class Template:
    """A child that only imports and forks, on Linux. Threads may share it.

    Sixteen children's own imports would cost a fifth of a Stem file's CPU time.
    """

    def __init__(self, *modules: str) -> None:
        self._mail, theirs = socket.socketpair()  # passes a fork its pipes
        with theirs:
            self._address = theirs.fileno()
            self.child = spawn("av", *modules, descriptors=[self._address])
        self._lock = Lock()

    def fork(self, function: object) -> Child:
        """A child that has the modules of `function`, which unpickling it imports."""
        (their_in, requests), (replies, their_out) = os.pipe(), os.pipe()
        pipes = os.fdopen(requests, "wb"), os.fdopen(replies, "rb")
        with self._lock, os.fdopen(their_in), os.fdopen(their_out, "w"):
            with suppress(OSError):  # a template that has died shows below
                socket.send_fds(self._mail, [b"."], [their_in, their_out])
            pid = self.child.ask(partial(_fork, self._address, function))
        return Child(*pipes, partial(os.kill, pid, signal.SIGKILL), partial(self._wait, pid))

    def close(self) -> None:
        """Call it once its forks have ended."""
        end([self.child])
        self._mail.close()

    def _wait(self, pid: int) -> int:
        with self._lock, suppress(StemsepError):
            return os.waitstatus_to_exitcode(self.child.ask(partial(os.waitpid, pid, 0))[1])
        return -signal.SIGKILL  # the template has died, so nobody can tell


def _fork(address: int, _: object) -> int:
    with socket.socket(fileno=os.dup(address)) as mail:
        pipes = socket.recv_fds(mail, 1, 2)[1]
    try:
        if not (pid := os.fork()):
            os.dup2(pipes[0], 0)
            os.dup2(pipes[1], 1)
    finally:
        for pipe in pipes:
            os.close(pipe)
    return pid or _serve()


def answer(message: object) -> Any:
    """In a child: send the parent a message, and wait for its next."""
    pickle.dump(message, sys.stdout.buffer)
    sys.stdout.buffer.flush()
    return pickle.load(sys.stdin.buffer)


def _serve() -> NoReturn:
    """Runs the parent's functions until the parent has gone."""
    try:
        function = pickle.load(sys.stdin.buffer)
        while True:
            try:
                result = function()
            except Exception as error:
                error.add_note(traceback.format_exc())  # for the log
                result = error
            function = answer(result)
    finally:
        os._exit(1)


if __name__ == "__main__":
    for module in sys.argv[1:]:
        import_module(module)
    _serve()
