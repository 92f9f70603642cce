"""Any GPU, through Vulkan, Direct3D 12 or Metal."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from stemsep.backends import known, tuning
from stemsep.backends.backend import Opening
from stemsep.backends.process import Launch
from stemsep.backends.runner import Runner
from stemsep.options import Precision
from stemsep_models.model import Variant


@dataclass(frozen=True)
class WebGpu:
    precision: Precision = "auto"
    name = "webgpu"

    def expected(self) -> bool:
        nodes = ("dri/renderD*", "nvidia[0-9]*", "dxg")
        return sys.platform != "linux" or any(any(Path("/dev").glob(node)) for node in nodes)

    def launch(self) -> Launch:
        environment = {}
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
        runner = Runner(self.launch(), graphs, opening.scope)
        runner.device = runner.describe()["device"] or "GPU"
        for network in opening.networks:
            runner.load(network, tuning.webgpu_settings())
            known.check(runner, network, opening.scope)
        return runner
