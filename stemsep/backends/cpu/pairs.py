"""Two segments on two cores, inside the worker.

Side by side they take a tenth less time than one after the other, but a lone segment should have
both cores. ONNX Runtime runs an asynchronous call on a thread of the session's pool. So the second
segment borrows the pool's one thread, which otherwise helps the first.
"""

import time
from concurrent.futures import Future
from threading import Condition
from typing import Any

from stemsep.backends.worker.memory import Arrays
from stemsep.backends.worker.routes import Program, Provider, Settings

# A later segment waits its turn, or it might end up alone on the borrowed thread.
JOIN_SECONDS = 0.5


class Pairs(Provider):
    def __init__(self) -> None:
        super().__init__("CPUExecutionProvider")
        self._changed = Condition()
        self._first_began: float | None = None
        self._has_second = False

    def load(self, path: str, settings: Settings) -> Program:
        session = self._open(path, settings)
        as_first = self._program(session, settings)

        def run(inputs: Arrays, outputs: Arrays) -> None:
            is_first = self._enter()
            try:
                as_first(inputs, outputs) if is_first else _on_pool(session, inputs, outputs)
            finally:
                self._leave(is_first)

        return run

    def _enter(self) -> bool:
        def has_room() -> bool:
            began = self._first_began
            return began is None or not (
                self._has_second or time.monotonic() > began + JOIN_SECONDS
            )

        with self._changed:
            self._changed.wait_for(has_room)
            if is_first := self._first_began is None:
                self._first_began = time.monotonic()
            else:
                self._has_second = True
            return is_first

    def _leave(self, is_first: bool) -> None:
        with self._changed:
            if is_first:
                self._first_began = None
            else:
                self._has_second = False
            self._changed.notify_all()


def _on_pool(session: Any, inputs: Arrays, outputs: Arrays) -> None:
    answer: Future[tuple[list[Any], str]] = Future()
    session.run_async(
        list(outputs), inputs, lambda results, _, error: answer.set_result((results, error)), None
    )
    results, error = answer.result()
    if error:
        raise RuntimeError(error)
    for output, result in zip(outputs.values(), results, strict=True):
        output[...] = result
