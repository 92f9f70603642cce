"""What a route must offer, and the route through ONNX Runtime that back ends build on."""

import importlib.util
import mmap
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from stemsep.backends.worker.memory import Arrays

Program = Callable[[Arrays, Arrays], None]  # reads the inputs and fills the outputs

PROVIDER = f"{__name__}:Provider"
NOT_INSTALLED = "not installed"  # the whole text of the error for a route that is not there
NO_FALLBACK = {"session.disable_cpu_ep_fallback": "1"}
# An ONNX model without a node, whose one input is its output.
EMPTY_MODEL = bytes.fromhex(
    "08083a251201675a0f0a0178120a0a08080112040a020801620f0a0178120a0a08080112040a02080142040a001011"
)
Settings = dict[str, Any]  # for `Route.load`; its "environment" is set in the worker first
# ONNX Runtime's own planning would keep the encoder's buffers alive for the decoder, which doubles
# the memory. The arena alone reuses them as well.
ARENA_ALONE = {"enable_mem_pattern": False, "enable_mem_reuse": False}


class Route(ABC):
    """A back end's side in the worker. Making one imports its runtime, or raises."""

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    @abstractmethod
    def probe(self) -> None:
        """Load the libraries and reach the device, without compiling anything."""

    @abstractmethod
    def load(self, path: str, settings: Settings) -> Program: ...

    def pin(self, memory: mmap.mmap) -> None:  # noqa: B027
        """Let the card copy straight from and to this memory, if it can."""


def installed(module: str) -> Any:
    spec = importlib.util.find_spec(module)
    # A mere folder of that name, such as /opt/rocm/lib/migraphx, would import as an empty module.
    if spec is None or spec.origin is None:
        raise RuntimeError(NOT_INSTALLED)
    return importlib.import_module(module)


class Provider(Route):
    """A provider that is built into ONNX Runtime. Its settings, all optional:

    optimization: a member of onnxruntime.GraphOptimizationLevel
    session: attributes of onnxruntime.SessionOptions
    config: its configuration entries
    provider: the provider's options
    shared_arena: one arena for all graphs, with this onnxruntime.OrtArenaCfg
    bind_outputs: write outputs in place instead of copying them there
    """

    def __init__(self, name: str) -> None:
        self.ort, self.name = installed("onnxruntime"), name
        self.ort.disable_telemetry_events()
        self._register()
        self._has_arena = False

    def describe(self) -> dict[str, Any]:
        commit = re.findall(r"git-commit-id=(\w+)", self.ort.get_build_info())
        return {"build": " ".join(["onnxruntime", self.ort.__version__, *commit])}

    def probe(self) -> None:
        self._open(EMPTY_MODEL, {"config": NO_FALLBACK})

    def load(self, path: str, settings: Settings) -> Program:
        return self._program(self._open(path, settings), settings)

    def _program(self, session: Any, settings: Settings) -> Program:
        def run_in_place(inputs: Arrays, outputs: Arrays) -> None:
            binding = session.io_binding()
            for name, array in inputs.items():
                binding.bind_cpu_input(name, array)
            for name, array in outputs.items():
                binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
            session.run_with_iobinding(binding)
            binding.synchronize_outputs()

        def run_and_copy(inputs: Arrays, outputs: Arrays) -> None:
            for name, result in zip(outputs, session.run(list(outputs), inputs), strict=True):
                outputs[name][...] = result

        return run_in_place if settings.get("bind_outputs") else run_and_copy

    def _register(self) -> None:
        if self.name not in self.ort.get_available_providers():
            raise RuntimeError(NOT_INSTALLED)

    def _open(self, model: str | bytes, settings: Settings) -> Any:
        session = self._session(model, self._options(settings), settings.get("provider", {}))
        session.disable_fallback()
        if session.get_providers()[0] != self.name:
            raise RuntimeError(f"ONNX Runtime did not use {self.name}")
        return session

    def _session(self, model: str | bytes, options: Any, provider: dict[str, str]) -> Any:
        providers = [(self.name, provider)]
        return self.ort.InferenceSession(model, options, providers=providers, enable_fallback=0)

    def _options(self, settings: Settings) -> Any:
        options = self.ort.SessionOptions()
        level = settings.get("optimization", "ORT_ENABLE_ALL")
        options.graph_optimization_level = getattr(self.ort.GraphOptimizationLevel, level)
        for name, value in settings.get("session", {}).items():
            setattr(options, name, value)
        for name, text in settings.get("config", {}).items():
            options.add_session_config_entry(name, text)
        if "shared_arena" in settings:
            self._share_arena(settings["shared_arena"])
            options.add_session_config_entry("session.use_env_allocators", "1")
        return options

    def _share_arena(self, config: dict[str, int]) -> None:
        if not self._has_arena:
            ort = self.ort
            arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
            place = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
            ort.create_and_register_allocator(place, ort.OrtArenaCfg(config))
            self._has_arena = True
