"""The chain: each segment goes to the best back end that is ready."""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Self

from stemsep.backends.backend import MAX_WIDTH, TITLES
from stemsep.backends.cpu import Cpu
from stemsep.backends.devices import backends_for
from stemsep.backends.link import Link, State
from stemsep.backends.process import TICK, Failure, Interrupted
from stemsep.backends.runner import NotFinite, Runner
from stemsep.errors import BackendError, Cancelled, StemsepError, raise_if_cancelled
from stemsep.options import Runtime
from stemsep_models.model import Network, Samples

__all__ = ["MAX_WIDTH", "Chain", "ChainStatus"]


@dataclass(frozen=True)
class ChainStatus:
    backend: str | None = None  # None until one is ready
    device: str = ""
    precision: str = ""
    compiling_for: str | None = None  # the GPU's name, while MIGraphX compiles


class Chain:
    def __init__(self, runtime: Runtime, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._lock = threading.Condition()
        self._links = [Link(each, self._lock, self._advance) for each in backends_for(runtime)]
        # Redoes a segment that overflows in mixed precision, even when a GPU was named.
        self._cpu = self._links[-1]
        if self._cpu.backend.name != "cpu":
            self._cpu = Link(Cpu(runtime.precision, runtime.jobs), self._lock, self._advance)
        self._networks: dict[str, Network] = {}
        self._announced: tuple[Link, bool] | None = None
        self._closed = False

    def start(self, networks: Sequence[Network]) -> None:
        """Load these networks in the background, in place of any others."""
        wanted = {network.weights_hash: network for network in networks}
        with self._lock:
            if not wanted.keys() <= self._networks.keys():
                self._networks = wanted
                self._reset()
            self._advance()

    def run(
        self, network: Network, segment: Samples, cancel: Event | None = None
    ) -> tuple[Samples, str]:
        """The stems [stem, 2, length] of a segment, and the name of the back end that made them."""
        links = self._links
        while True:
            link, runner = self._wait_for(links, network, cancel)
            try:
                return runner.run(network, segment, cancel), link.backend.name
            except Interrupted:
                with self._lock:  # whoever was hit by the cause reports it
                    self._lock.wait(TICK)
            except Failure as failure:
                mixed = runner.variants[network.weights_hash].precision == "mixed"
                with self._lock:
                    links = self._recover(link, runner, failure, mixed)

    @property
    def width(self) -> int:
        """How many calls of `run` at once keep the current back end busy."""
        link = self._current(self._links)
        runner = link.runner if link else None
        return runner.width if runner else 1

    @property
    def status(self) -> ChainStatus:
        gpu = next((each.compile[0] for each in self._links if each.state is State.COMPILING), None)
        link = self._current(self._links)
        if link is None or (runner := link.runner) is None:
            return ChainStatus(compiling_for=gpu)
        return ChainStatus(link.backend.name, runner.device, _precision(runner), gpu)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._reset()
            self._lock.notify_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reset(self) -> None:
        for link in (*self._links, self._cpu):
            link.reset()

    def _current(self, links: Collection[Link]) -> Link | None:
        """The one to use, or to wait for: a race between loads must not decide the output."""
        left = [link for link in links if link.state is not State.DROPPED]
        return next((link for link in left if link.state is not State.COMPILING), None) or next(
            iter(left), None
        )

    def _advance(self) -> None:
        link = self._current(self._links)
        if link and link.state is State.IDLE and self._networks and not self._closed:
            link.open(list(self._networks.values()))
        self._lock.notify_all()

    def _wait_for(
        self, links: list[Link], network: Network, cancel: Event | None
    ) -> tuple[Link, Runner]:
        with self._lock:
            while not self._closed:
                raise_if_cancelled(cancel)
                if network.weights_hash not in self._networks:
                    self.start([*self._networks.values(), network])
                link = self._current(links) or self._current(self._links)
                if link is None:
                    raise self._no_backend()
                if link.state is State.IDLE:
                    link.open(list(self._networks.values()))
                if link.runner is not None:
                    if links is self._links:
                        self._announce(link, link.runner)
                    return link, link.runner
                self._lock.wait(TICK)
        raise Cancelled

    def _recover(self, link: Link, runner: Runner, failure: Failure, mixed: bool) -> list[Link]:
        """Decide where a failed segment is redone."""
        title = TITLES[link.backend.name]
        rest = self._links[self._links.index(link) + 1 :] if link in self._links else []
        if not isinstance(failure, NotFinite):
            link.strike(runner, failure)
            self._advance()
        elif mixed:
            rest = [self._cpu]
        elif self._current(rest) is None:
            raise StemsepError(f"A segment failed on {title}: {failure}.")
        following = self._current(rest or [link])
        if following is not None:
            where = TITLES[following.backend.name]
            self._notify(f"A segment failed on {title} ({failure}); redoing it on {where}.")
        return rest or [link]

    def _announce(self, link: Link, runner: Runner) -> None:
        if self._announced == (link, True):
            return
        self._announced = (link, True)
        line = f"Separating on {TITLES[link.backend.name]} ({runner.device}, {_precision(runner)})"
        for better in self._links[: self._links.index(link)]:
            line += f"; not on {TITLES[better.backend.name]}: {better.error}"
        self._notify(line + ".")

    def _no_backend(self) -> Exception:
        error = self._links[-1].error
        if error is not None and not isinstance(error, Failure | OSError):
            return error
        reasons = [f"on {TITLES[link.backend.name]}: {link.error}" for link in self._links]
        return BackendError(f"Cannot separate {'; nor '.join(reasons)}.")


def _precision(runner: Runner) -> str:
    return " and ".join(sorted({variant.precision for variant in runner.variants.values()}))
