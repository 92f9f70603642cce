"""Puts plans on a GPU through `wgpu`, and runs them."""

import os
import queue
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import wgpu
from numpy.typing import NDArray
from wgpu.backends.wgpu_native import _api as native

from stemsep.kernels.planner import Plan, plan_graph
from stemsep.kernels.shader import Buffer, Kernel, Limits
from stemsep.kernels.webgpu.source import grid, source

Arrays = Mapping[str, NDArray[np.float32]]
Usage = wgpu.BufferUsage

NO_CHECKS = 0  # WGPUShaderRuntimeChecks_None
DISCRETE_SPEED = 10  # how many times quicker the slowest cards are than the slowest integrated GPUs


class Dispatch(NamedTuple):
    pipeline: Any
    bindings: Any
    grid: tuple[int, int]


def encode(compute_pass: Any, dispatches: Sequence[Dispatch]) -> None:
    for pipeline, bindings, size in dispatches:
        compute_pass.set_pipeline(pipeline)
        compute_pass.set_bind_group(0, bindings)
        compute_pass.dispatch_workgroups(*size)
    compute_pass.end()


class Gpu:
    """One device. Its programs share their compiled kernels and their working memory."""

    def __init__(self, adapter: Any, features: Sequence[str] = ()) -> None:
        self.name = str(adapter.info["device"])
        self.device = adapter.request_device_sync(required_features=list(features))
        limits = self.device.limits
        speed = DISCRETE_SPEED if adapter.info["adapter_type"] == "DiscreteGPU" else 1
        self.limits = Limits(
            shared_bytes=limits["max-compute-workgroup-storage-size"],
            buffer_bytes=min(limits["max-storage-buffer-binding-size"], limits["max-buffer-size"]),
            submission_work=Limits.submission_work * speed,
        )
        self.submitting = threading.Lock()
        self._pipelines: dict[str, Any] = {}
        self._slots: dict[tuple[int, int], Any] = {}

    def load(self, path: Path) -> "Program":
        return Program(self, plan_graph(path, self.limits))

    def pipelines(self, kernels: Sequence[Kernel]) -> dict[Kernel, Any]:
        sources = {kernel: source(kernel) for kernel in kernels}
        new = list(set(sources.values()) - self._pipelines.keys())
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            self._pipelines.update(zip(new, pool.map(self._compile, new), strict=True))
        return {kernel: self._pipelines[text] for kernel, text in sources.items()}

    def slot(self, number: int, size: int) -> Any:
        if (number, size) not in self._slots:
            usage = Usage.STORAGE | Usage.COPY_SRC | Usage.COPY_DST
            self._slots[number, size] = self.device.create_buffer(size=size, usage=usage)
        return self._slots[number, size]

    def upload(self, constant: Buffer) -> Any:
        usage = Usage.STORAGE | Usage.COPY_DST
        buffer = self.device.create_buffer(size=constant.bytes, usage=usage)
        data = np.ascontiguousarray(constant.contents).reshape(-1)
        self.device.queue.write_buffer(buffer, 0, np.pad(data, (0, 1)) if data.size % 2 else data)
        if constant.bytes > 2**20:
            self.device.queue.submit([])  # frees the copies that earlier ones came through
        return buffer

    def _compile(self, text: str) -> Any:
        module = self._unchecked_module(text)
        return self.device.create_compute_pipeline(layout="auto", compute={"module": module})

    def _unchecked_module(self, text: str) -> Any:
        """Without a check on each index and loop, which `wgpu` has no public way to leave out."""
        code = native.new_struct_p("WGPUShaderSourceWGSL *", code=native.to_c_string_view(text))
        code.chain.sType = native.lib.WGPUSType_ShaderSourceWGSL
        chain = native.ffi.cast("WGPUChainedStruct *", code)
        descriptor = native.new_struct_p("WGPUShaderModuleDescriptor *", nextInChain=chain)
        create = native.libf.wgpuDeviceCreateShaderModuleTrusted
        module = create(self.device._internal, descriptor, NO_CHECKS)
        return native.GPUShaderModule("", module, self.device)


class Program:
    """A plan with its buffers. Called from two threads, it reads one result as the next is made."""

    def __init__(self, gpu: Gpu, plan: Plan) -> None:
        self.gpu, self.plan = gpu, plan
        pipelines = gpu.pipelines(plan.kernels)
        self._buffers = {
            buffer: gpu.slot(slot, plan.slot_bytes[slot]) for buffer, slot in plan.slots.items()
        }
        self._buffers |= {constant: gpu.upload(constant) for constant in plan.constants}
        self.submissions = [
            [self._bind(kernel, pipelines[kernel]) for kernel in kernels]
            for kernels in plan.submissions
        ]
        self._readable: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def __call__(self, inputs: Arrays, outputs: Arrays) -> None:
        device, readable = self.gpu.device, self._readable_buffers()
        with self.gpu.submitting:
            for name, array in inputs.items():
                device.queue.write_buffer(self._buffers[self.plan.inputs[name]], 0, array)
            for dispatches in self.submissions:
                encoder = device.create_command_encoder()
                encode(encoder.begin_compute_pass(), dispatches)
                device.queue.submit([encoder.finish()])
            encoder = device.create_command_encoder()
            for name, output in self.plan.outputs.items():
                source = self._buffers[output]
                encoder.copy_buffer_to_buffer(source, 0, readable[name], 0, output.bytes)
            device.queue.submit([encoder.finish()])
            mapped = {name: each.map_async(wgpu.MapMode.READ) for name, each in readable.items()}
        for name, array in outputs.items():
            mapped[name].sync_wait()
            data = np.frombuffer(readable[name].read_mapped(copy=False), np.float32, array.size)
            array[...] = data.reshape(array.shape)
            del data
            readable[name].unmap()
        self._readable.put(readable)

    def _bind(self, kernel: Kernel, pipeline: Any) -> Dispatch:
        entries = [
            {"binding": index, "resource": {"buffer": self._buffers[each], "size": each.bytes}}
            for index, each in enumerate((kernel.output, *kernel.inputs))
        ]
        layout = pipeline.get_bind_group_layout(0)
        bindings = self.gpu.device.create_bind_group(layout=layout, entries=entries)
        return Dispatch(pipeline, bindings, grid(kernel))

    def _readable_buffers(self) -> dict[str, Any]:
        try:
            return self._readable.get_nowait()
        except queue.Empty:
            create, usage = self.gpu.device.create_buffer, Usage.MAP_READ | Usage.COPY_DST
            return {
                name: create(size=x.bytes, usage=usage) for name, x in self.plan.outputs.items()
            }
