"""`wgpu` with made-up adapters. Graphs run on the CPU in place of the kernels, which are slow
without a card and have tests of their own."""

import sys
from types import SimpleNamespace

from tests.doubles import gpu as card


def enumerate_adapters_sync():
    kinds = {"llvmpipe": "CPU"}
    if "software" not in card.happen("adapters", "webgpu"):
        kinds["NVIDIA H100"] = "DiscreteGPU"
    return [
        SimpleNamespace(info={"device": name, "adapter_type": kind, "backend_type": "Vulkan"})
        for name, kind in kinds.items()
    ]


class Gpu:
    def __init__(self, adapter):
        self.name = adapter.info["device"]

    def load(self, path):
        return card.on_the_cpu("webgpu", path)


gpu = SimpleNamespace(enumerate_adapters_sync=enumerate_adapters_sync)
extras = SimpleNamespace(set_instance_extras=lambda backends: None)
sys.modules["wgpu.backends.wgpu_native.extras"] = extras
sys.modules["stemsep.kernels.webgpu.gpu"] = SimpleNamespace(Gpu=Gpu)
