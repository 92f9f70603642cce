"""The MIGraphX back end, and compiling for it on request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event

from stemsep.backends import limits
from stemsep.backends.amd import background, programs, runtimes, store
from stemsep.backends.amd.background import CompileRequest, RunningCompile
from stemsep.backends.amd.recipes import CompilePlan
from stemsep.backends.amd.store import CachedProgram, FailedCompile
from stemsep.backends.backend import Opening
from stemsep.backends.failures import Failure, Wrong
from stemsep.backends.limits import Limit
from stemsep.backends.process import Worker
from stemsep.backends.remedies import explained, is_transient, machine_fault
from stemsep.backends.runner import Runner
from stemsep.backends.scope import Scope
from stemsep.errors import BackendUnavailable
from stemsep.settings.options import Precision
from stemsep_models.model import Network, Variant


@dataclass(frozen=True)
class Migraphx:
    precision: Precision = "auto"
    number: int | None = None
    yields: bool = False  # another back end separates while it compiles
    name = "migraphx"

    def expected(self) -> bool:
        return runtimes.expected()

    def open(self, opening: Opening) -> Runner:
        target, worker = runtimes.find(self.name, self.number, opening.scope)
        order = CompileRequest(
            target, opening.networks, self.precision, limits.compiling(), yields=self.yields
        )

        def watch(current: RunningCompile) -> None:
            opening.compiling(target.gpu.name, f"{current.stage}, {current.seconds // 60:.0f} min")

        rebuilt: set[str] = set()
        while True:
            _discard_damaged(order)
            if not _is_cached(order):
                worker.kill()  # it would hold GPU memory for nothing
                _compile(order, watch, opening.scope.cancel)
                worker = target.start(opening.scope, {})
            if runner := _load(order, worker, rebuilt):
                return runner
            worker.kill()
            worker = target.start(opening.scope, {})


def _load(order: CompileRequest, worker: Worker, rebuilt: set[str]) -> Runner | None:
    """None if a program was no good. That is discarded, and remembered if it happens twice."""
    pairs = list(zip(order.networks, _entries(order), strict=True))
    runner = Runner(worker, [(net, Variant("portable", e.key.precision)) for net, e in pairs])
    runner.device = str(order.target.gpu)
    runner.compile_seconds = sum(entry.compile_seconds for _, entry in pairs)
    for network, entry in pairs:
        try:
            programs.load(runner, network, entry.folder, entry.hip_graph)
        except Failure as failure:
            if is_transient(failure) or machine_fault(failure):
                raise
            store.discard(entry.key)
            if entry.key.name in rebuilt:
                refusal = FailedCompile(
                    entry.key, explained(failure).reason, isinstance(failure, Wrong)
                )
                store.remember(refusal, failure.log)
            rebuilt.add(entry.key.name)
            return None
    return runner


@dataclass(frozen=True, kw_only=True)
class CompileOptions:
    number: int | None = None  # of the GPU
    precision: Precision = "auto"
    tune: bool = False  # search longer, and keep the result if it is faster
    retry: bool = False  # forget earlier failures
    limit: Limit | None = None


@dataclass(frozen=True)
class Compiled:
    entry: CachedProgram
    is_new: bool


def compile_networks(
    networks: Sequence[Network],
    options: CompileOptions,
    progress: Callable[[RunningCompile], None] = lambda current: None,
    cancel: Event | None = None,
) -> list[Compiled]:
    """Wait until every network has a program. Cancelling ends the compile."""
    try:
        with background.ended_by_interrupt(), Scope(cancel) as scope:
            target, worker = runtimes.find("migraphx", options.number, scope)
            worker.kill()
            limit = options.limit or limits.compiling()
            order = CompileRequest(target, networks, options.precision, limit, options.tune)
            _discard_damaged(order)
            if options.retry:
                store.forget(key for plan in _plans(order) for key in plan.all_keys())
            before = [plan.entry() for plan in _plans(order)]
            _compile(order, progress, scope.cancel)
            after = _entries(order)
    except (Failure, OSError) as failure:
        raise BackendUnavailable(f"Cannot compile for MIGraphX: {failure}.") from failure
    return [Compiled(new, new != old) for old, new in zip(before, after, strict=True)]


def _compile(order: CompileRequest, watch: Callable[[RunningCompile], None], cancel: Event) -> None:
    background.wait_for(order, lambda: _is_cached(order) and not order.tune, watch, cancel)


def _plans(order: CompileRequest) -> list[CompilePlan]:
    return [
        CompilePlan(order.target, each, order.precision, order.limit) for each in order.networks
    ]


def _is_cached(order: CompileRequest) -> bool:
    """Raises Failure if a network is missing that is known not to compile."""
    missing = [plan.next_key() for plan in _plans(order) if plan.entry() is None]
    return not missing


def _entries(order: CompileRequest) -> list[CachedProgram]:
    entries = [entry for plan in _plans(order) if (entry := plan.entry())]
    if len(entries) < len(order.networks):
        raise Failure("its program was removed from the cache")
    return entries


def _discard_damaged(order: CompileRequest) -> None:
    for plan in _plans(order):
        while (entry := plan.entry()) and not store.is_whole(entry):
            store.discard(entry.key)
