"""ONNX Runtime with GPU providers: the real package, with its provider machinery replaced.

The built-in providers follow onnxruntime/core/providers/migraphx in Microsoft's and AMD's trees.
"plugin" and "windows" follow src/migraphx and src/amdgpu of onnxruntime-ep-amdgpu, gpuep-rel-2610.
"""

import ctypes
import importlib
import os
import sys
import warnings
import zlib
from pathlib import Path
from types import SimpleNamespace

from tests.doubles import gpu

sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).parents[1]]
del sys.modules["onnxruntime"]
real = importlib.import_module("onnxruntime")
errors = real.capi.onnxruntime_pybind11_state
CpuSession = real.InferenceSession

CPU, MIGRAPHX, ROCM = "CPUExecutionProvider", "MIGraphXExecutionProvider", "ROCMExecutionProvider"
BACKENDS = {CPU: "cpu", MIGRAPHX: "migraphx", ROCM: "rocm"}
BACKENDS["AMDGPUExecutionProvider"] = "migraphx"
# Version, built-in providers, the variable for the cache folder, and the options it takes.
DIALECTS = {
    "stock": (real.__version__, [], None, []),
    "upstream-1.22": ("1.22.2", [MIGRAPHX, ROCM], None, []),
    "as-documented": ("1.21.0", [MIGRAPHX, ROCM], None, []),
    "amd-1.22": ("1.22.1", [MIGRAPHX, ROCM], "MODEL_CACHE_PATH", ["migraphx_model_cache_dir"]),
    "1.23": ("1.23.2", [MIGRAPHX], "MODEL_CACHE_PATH", ["migraphx_model_cache_dir"]),
    "plugin": ("1.29.0", [], "CACHE_DIR", ["cache_dir"]),
    "windows": ("1.28.3", [], "CACHE_DIR", ["cache_dir", "profile"]),
    "rocm-only": ("1.22.2", [ROCM], None, []),
}
DIALECT = os.environ.get("DOUBLE_DIALECT", "stock")
VERSION, BUILT_IN, CACHE_VARIABLE, CACHE_OPTIONS = DIALECTS[DIALECT]
FAIL = "[ONNXRuntimeError] : 1 : FAIL : "
registered = {}


class SessionOptions(real.SessionOptions):
    chosen = None

    def add_provider_for_devices(self, devices, options):
        (device,) = devices
        self.chosen = (device.ep_name, options)


def register_execution_provider_library(name, path):
    if name in registered:
        raise errors.Fail(f"{FAIL}library is already registered under {name}")
    gpu.happen("register", "migraphx")
    registered[name] = SimpleNamespace(ep_name=name)


class InferenceSession:
    def __init__(self, model, options, providers=None, enable_fallback=1):
        self.name, provider_options = options.chosen or providers[0]
        self.facts = gpu.facts_of(model)
        try:
            self.session = self._open(model, options, provider_options)
        except (RuntimeError, ValueError) as error:
            if not enable_fallback and VERSION >= "1.23":
                raise
            print("*************** EP Error ***************")
            if _forbids_cpu(options):
                raise errors.InvalidArgument(
                    "[ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Conflicting session "
                    "configuration: explicitly added the CPU EP"
                ) from error
            self.name, self.session = CPU, CpuSession(model)

    def _open(self, model, options, provider_options):
        if self.name not in [*BUILT_IN, *registered, CPU]:
            warnings.warn(f"Specified provider '{self.name}' is not available", stacklevel=1)
            raise RuntimeError(f"Unknown Provider Type: {self.name}")
        backend = BACKENDS[self.name]
        for key in provider_options if backend == "migraphx" else ():
            if key not in ["device_id", *CACHE_OPTIONS]:
                raise RuntimeError(f'Unknown provider option: "{key}".')
        is_empty = isinstance(model, bytes)
        level = options.graph_optimization_level.name
        facts = self.facts | {"level": level, "options": dict(provider_options)}
        try:
            flaws = gpu.happen("probe" if is_empty else "session", backend, **facts)
        except gpu.NativeError as error:
            raise errors.RuntimeException(f"Exception during initialization: {error}") from None
        if "unloadable" in flaws:  # the ROCm provider only logs it
            print(
                "Failed to load library libonnxruntime_providers_rocm.so with error: "
                "libhipblas.so.3: cannot open shared object file",
                file=sys.stderr,
                flush=True,
            )
        if {"unloadable", "unclaimed"} & set(flaws):
            if _forbids_cpu(options):
                raise errors.Fail(
                    f"{FAIL}This session contains graph nodes that are assigned to the default "
                    "CPU EP, but fallback to CPU EP has been explicitly disabled by the user."
                )
            self.name = CPU
        elif backend == "migraphx" and not is_empty:
            try:
                self.facts, model = _program(model)
            except gpu.NativeError as error:
                raise errors.RuntimeException(f"Exception during initialization: {error}") from None
        single = real.capi.onnxruntime_pybind11_state.SessionOptions()
        single.intra_op_num_threads = 1
        return CpuSession(model, single)

    def get_providers(self):
        return list(dict.fromkeys([self.name, CPU]))

    def disable_fallback(self):
        pass

    def run(self, names, inputs):
        backend = BACKENDS[self.name]
        try:
            return gpu.run(backend, self.facts, inputs, lambda: self.session.run(names, inputs))
        except gpu.NativeError as error:
            node = "MGXKernel_graph" if backend == "migraphx" else "Conv"
            raise errors.RuntimeException(
                f"Non-zero status code returned while running {node} node. {error}"
            ) from None

    def run_async(self, names, inputs, callback, user_data):
        try:
            results = self.run(names, inputs)
        except Exception as error:
            callback([], user_data, str(error))
        else:
            callback(results, user_data, "")

    def io_binding(self):
        return Binding()

    def run_with_iobinding(self, binding):
        results = self.run(list(binding.outputs), binding.inputs)
        for address, result in zip(binding.outputs.values(), results, strict=True):
            ctypes.memmove(address, result.tobytes(), result.nbytes)


class Binding:
    def __init__(self):
        self.inputs, self.outputs = {}, {}

    def bind_cpu_input(self, name, array):
        self.inputs[name] = array

    def bind_output(self, name, device_type, device_id, element_type, shape, buffer_ptr):
        self.outputs[name] = buffer_ptr

    def synchronize_outputs(self):
        pass


def _program(model):
    def setting(name):
        return os.environ.get(f"ORT_MIGRAPHX_{name}")

    mode = (setting("COMPUTE_MODE") or "") if DIALECT in ("plugin", "windows") else ""
    if CACHE_VARIABLE is None:
        path = "COMPILED_PATH" if DIALECT == "as-documented" else "COMPILE_PATH"
        source = setting("LOAD_COMPILED_MODEL") == "1" and setting(f"LOAD_{path}")
        target = setting("SAVE_COMPILED_MODEL") == "1" and setting(f"SAVE_{path}")
    else:
        # The name covers the model's file name, but not its folder, weights or precision.
        name = f"20f00-{zlib.crc32(Path(model).name.encode()):x}-7d3a-{mode and f'{mode}-'}91c4.mxr"
        folder = setting(CACHE_VARIABLE) or '""'
        source = target = f"{folder}/{name}"
    program = gpu.load(source) if source else None
    if program is None:
        program = gpu.compile_graph(model, mode or "balanced")
        if target and "unsaved" not in program[0]["flaws"]:
            gpu.save(program, target)
    if setting("FP16_ENABLE") == "1":
        program[0]["flaws"].append("nan")
    return program


def _ep_devices():
    """A plugin offers only the hardware that ONNX Runtime has found, which under WSL2 is none."""
    if DIALECT == "plugin" and Path(os.environ["STEMSEP_SYSROOT"], "dev/dxg").exists():
        return []
    if DIALECT != "windows":
        return list(registered.values())
    adapters = [
        SimpleNamespace(device_id=pci_id, metadata={"DxgiAdapterNumber": str(number)})
        for number, pci_id in enumerate(gpu.script()["adapters"], 1)  # 0 is another maker's
    ]
    return [SimpleNamespace(ep_name=n, device=each) for n in registered for each in adapters[::-1]]


def _forbids_cpu(options):
    try:
        return options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1"
    except RuntimeError:
        return False


on_import = []
if DIALECT != "stock":
    on_import = gpu.happen("import", "migraphx")
if "numpy 2" in on_import:
    print("A module that was compiled using NumPy 1.x cannot be run in", file=sys.stderr)
    raise ImportError
if "execstack" in on_import:
    raise ImportError(
        "onnxruntime_pybind11_state.so: cannot enable executable stack as shared object requires: "
        "Invalid argument"
    )
real.__version__ = VERSION
real.InferenceSession, real.SessionOptions = InferenceSession, SessionOptions
real.CpuSession = CpuSession
real.get_available_providers = lambda: [*BUILT_IN, CPU]
real.get_ep_devices = _ep_devices
real.register_execution_provider_library = register_execution_provider_library
