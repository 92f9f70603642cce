"""Keeps the machine from sleeping while a batch runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

_RELEASE_WAIT = 0.3  # seconds; the system also lifts the hold when the process ends


@contextmanager
def keep_awake() -> Iterator[None]:
    """On a thread of its own, since asking the desktop can take seconds."""
    done = Event()

    def hold() -> None:
        # A server has no desktop to ask, and does not sleep. The batch runs either way.
        with suppress(Exception):
            import logging

            from wakepy import keep

            logging.getLogger("wakepy").setLevel(logging.CRITICAL)
            with keep.running(on_fail="pass"):
                done.wait()

    thread = Thread(target=hold, name="awake", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(_RELEASE_WAIT)
