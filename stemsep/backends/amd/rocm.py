"""ONNX Runtime's ROCm provider: slower than MIGraphX, but it needs no compile."""

from dataclasses import dataclass

from stemsep.backends import known
from stemsep.backends.amd import recipes, runtimes, store
from stemsep.backends.backend import Opening
from stemsep.backends.execution import tuning
from stemsep.backends.execution.process import Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.failures import Failure
from stemsep.backends.remedies import is_transient, machine_fault
from stemsep.settings.options import Precision
from stemsep_models.model import Variant


@dataclass(frozen=True)
class Rocm:
    precision: Precision = "auto"
    number: int | None = None
    name = "rocm"

    def expected(self) -> bool:
        return runtimes.expected()

    def open(self, opening: Opening) -> Runner:
        target, worker = runtimes.find(self.name, self.number, opening.scope)
        with_bare = any(map(recipes.has_bare_graph, opening.networks))
        *hopes, last = recipes.variants(self.precision, with_bare)
        for variant in hopes:
            key = recipes.key_for(target, opening.networks[0], variant, recipes.ROCM_PROVIDER)
            if store.find_failure(key, target.gpu.node) is None:
                try:
                    return _load(worker, opening, variant, str(target.gpu))
                except Failure as failure:
                    if is_transient(failure) or machine_fault(failure):
                        raise
                    failed = store.FailedCompile(key, failure.reason, True, card=target.gpu.node)
                    store.remember(failed, failure.log)
                    worker.kill()
                    worker = target.start(opening.scope, {})
        return _load(worker, opening, last, str(target.gpu))


def _load(worker: Worker, opening: Opening, variant: Variant, gpu: str) -> Runner:
    runner = Runner(worker, [(each, variant) for each in opening.networks])
    runner.device = gpu
    for network in opening.networks:
        runner.load(network, tuning.rocm_settings())
        known.check(runner, network)
    return runner
