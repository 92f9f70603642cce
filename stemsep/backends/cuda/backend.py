"""The CUDA back end."""

from contextlib import suppress
from dataclasses import dataclass

from stemsep.backends import hardware, known
from stemsep.backends.backend import Opening
from stemsep.backends.cuda import setup
from stemsep.backends.execution import tuning
from stemsep.backends.execution.process import Launch, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.failures import Failure, Wrong
from stemsep.backends.installs import registry
from stemsep.backends.worker.routes import Settings
from stemsep.errors import StemsepError
from stemsep.settings.options import Precision
from stemsep_models.model import Variant


@dataclass(frozen=True)
class Cuda:
    precision: Precision = "auto"
    number: int | None = None
    name = "cuda"

    def expected(self) -> bool:
        try:
            return bool(registry.cuda_python() and hardware.nvidia_gpus())
        except StemsepError:  # the record of the runtimes cannot be read, which `open` says
            return bool(hardware.nvidia_gpus())

    def open(self, opening: Opening) -> Runner:
        if self.precision == "mixed":
            return self.load(opening, Variant("cuda", "mixed"))
        if self.precision != "fp32":
            with suppress(Wrong):
                return self.load(opening, Variant("cuda", "mixed"))
        return self.load(opening, Variant("cuda", "fp32"))

    def load(self, opening: Opening, variant: Variant, settings: Settings | None = None) -> Runner:
        settings = settings or tuning.cuda_settings(variant, opening.networks)
        gpu, python = setup.locate(self.number)
        environment = registry.environment_for(python) | hardware.cuda_visibility(gpu)
        launch = Launch("cuda", python, environment, tuning.CUDA_LANES, tuning.GPU_SLOTS)
        worker = Worker(launch, opening.scope)
        try:
            runner = Runner(worker, [(network, variant) for network in opening.networks])
            runner.device = gpu.name
            for network in opening.networks:
                known.segment(network)  # while the worker imports its runtime
                runner.load(network, settings)
                known.check(runner, network)
        except Failure:
            worker.kill()
            raise
        return runner
