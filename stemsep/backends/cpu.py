"""The back end that is always there."""

from dataclasses import dataclass

from stemsep.backends.backend import MAX_WIDTH, Opening
from stemsep.backends.execution import tuning
from stemsep.backends.execution.process import Launch, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.settings.options import Precision
from stemsep.system.processes import lower_priority
from stemsep_models.model import Variant


@dataclass(frozen=True)
class Cpu:
    precision: Precision = "auto"
    jobs: int = 0
    name = "cpu"

    def expected(self) -> bool:
        return True

    def open(self, opening: Opening) -> Runner:
        operations = max(network.operations for network in opening.networks)
        plan = tuning.cpu_plan(min(self.jobs, MAX_WIDTH), operations)
        variant = Variant("cpu", "int8" if self.precision == "int8" else "fp32")
        launch = Launch("cpu", lanes=plan.lanes, slots=min(plan.slots, MAX_WIDTH))
        graphs = [(network, variant) for network in opening.networks]
        runner = Runner(Worker(launch, opening.scope), graphs)
        lower_priority(runner.worker.pid)
        threads = plan.lanes * plan.threads
        runner.device = f"{threads} thread{'s' * (threads > 1)}"
        for network in opening.networks:
            runner.load(network, tuning.cpu_settings(plan))
        return runner
