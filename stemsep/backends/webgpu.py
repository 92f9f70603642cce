"""Any GPU, through Vulkan, Direct3D 12 or Metal."""

import logging
import os
import sys
from dataclasses import dataclass

from stemsep.backends import hardware, known
from stemsep.backends.backend import Opening
from stemsep.backends.execution import tuning
from stemsep.backends.execution.process import Launch, Worker
from stemsep.backends.execution.runner import Runner
from stemsep.backends.failures import Absent, Failure
from stemsep.backends.remedies import is_out_of_memory, machine_fault
from stemsep.settings.options import Precision
from stemsep_models.model import Variant

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WebGpu:
    precision: Precision = "auto"
    name = "webgpu"

    def expected(self) -> bool:
        return hardware.may_have_gpu()

    def launch(self) -> Launch:
        environment: dict[str, str] = {}
        if sys.platform == "linux" and self.expected():
            # In a VM, ONNX Runtime may list no GPU although Vulkan has one. So have it list a
            # stand-in, and hide the software drivers from Vulkan instead.
            hidden = [os.environ.get("VK_LOADER_DRIVERS_DISABLE"), "*lvp*", "*swiftshader*"]
            environment = {
                "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
                "VK_LOADER_DRIVERS_DISABLE": ",".join(filter(None, hidden)),
            }
        return Launch("webgpu", environment=environment, slots=tuning.GPU_SLOTS)

    def open(self, opening: Opening) -> Runner:
        if tuning.is_small(opening.networks):  # each captured graph keeps memory of its own
            try:
                return self._load(opening, capture=True)
            except Failure as failure:
                if isinstance(failure, Absent) or (
                    machine_fault(failure) and not is_out_of_memory(failure)
                ):
                    raise
                log.info("WebGPU goes without graph capture: %s", failure)
        return self._load(opening, capture=False)

    def _load(self, opening: Opening, *, capture: bool) -> Runner:
        variant = Variant("webgpu", "mixed" if self.precision == "mixed" else "fp32")
        worker = Worker(self.launch(), opening.scope)
        try:
            runner = Runner(worker, [(network, variant) for network in opening.networks])
            runner.device = device_name(worker)
            for network in opening.networks:
                runner.load(network, tuning.webgpu_settings() | {"capture": capture})
                known.check(runner, network)
        except Failure:
            worker.kill()
            raise
        return runner


def device_name(worker: Worker) -> str:
    """Windows names its adapters. Elsewhere, go by the GPU that WebGPU should prefer."""
    best = next((gpu.name for gpu in hardware.gpus()), "GPU")
    return str(worker.describe()["device"] or best)
