"""Chooses the GPU."""

from functools import cache
from typing import Any

import wgpu
from wgpu.backends.wgpu_native.extras import set_instance_extras

APIS = ("Vulkan", "Metal", "D3D12")  # the best first: Direct3D's shader compiler is slow
HARDWARE = ("DiscreteGPU", "IntegratedGPU", "Unknown")


def best_adapter(*, accept_software: bool) -> Any:
    kinds = (*HARDWARE, "CPU") if accept_software else HARDWARE
    usable = [adapter for adapter in _adapters() if adapter.info["adapter_type"] in kinds]
    if not usable:
        raise RuntimeError("Failed to get a WebGPU adapter")

    def rank(adapter: Any) -> tuple[int, int]:
        return kinds.index(adapter.info["adapter_type"]), APIS.index(adapter.info["backend_type"])

    return min(usable, key=rank)


@cache
def _adapters() -> list[Any]:
    set_instance_extras(backends=["Vulkan", "Metal", "DX12"])  # OpenGL would need a display
    return list(wgpu.gpu.enumerate_adapters_sync())
