"""Any GPU, through Vulkan, Direct3D 12 or Metal."""

import os
import sys
from dataclasses import dataclass

from stemsep.backends import hardware, known, tuning
from stemsep.backends.backend import Opening
from stemsep.backends.process import Launch, Worker
from stemsep.backends.runner import Runner
from stemsep.settings.options import Precision
from stemsep_models.model import Variant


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
        variant = Variant("webgpu", "mixed" if self.precision == "mixed" else "fp32")
        graphs = [(network, variant) for network in opening.networks]
        runner = Runner(Worker(self.launch(), opening.scope), graphs)
        runner.device = device_name(runner.worker)
        for network in opening.networks:
            runner.load(network, tuning.webgpu_settings())
            known.check(runner, network)
        return runner


def device_name(worker: Worker) -> str:
    """Windows names its adapters. Elsewhere, go by the GPU that WebGPU should prefer."""
    best = next((gpu.name for gpu in hardware.gpus()), "GPU")
    return str(worker.describe()["device"] or best)
