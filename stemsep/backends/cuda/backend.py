"""The CUDA back end."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stemsep.backends import hardware, known
from stemsep.backends.backend import Opening
from stemsep.backends.cuda import setup
from stemsep.backends.execution import tuning
from stemsep.backends.execution.process import Launch, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.failures import Absent, Failure, Wrong
from stemsep.backends.hardware import Gpu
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
        gpu, python = self._gpu(), _python()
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

    def _gpu(self) -> Gpu:
        gpus = hardware.nvidia_gpus()
        gpu = next((each for each in gpus if self.number in (None, each.number)), None)
        if not gpus:
            raise setup.no_gpu()
        if gpu is None:
            remedy = "'stemsep doctor' lists their numbers"
            raise Failure(f"there is no GPU {self.number}", remedy=remedy)
        if gpu.number is None:
            raise Failure(f"{gpu.name} is hidden", remedy="unset CUDA_VISIBLE_DEVICES")
        if obstacle := setup.unfit(gpu):
            raise obstacle
        return gpu


def _python() -> str:
    try:
        python = registry.cuda_python()
    except StemsepError as error:
        raise Failure(str(error).rstrip(".")) from error
    if python is None:
        raise Absent("no runtime for it is installed", remedy=setup.remedy())
    if not Path(python).exists():
        raise Failure(f"its Python, {python}, is gone", remedy=setup.remedy())
    return python
