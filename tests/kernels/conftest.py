import os
import shutil
import sys
from contextlib import suppress
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from stemsep.kernels.cuda import building
from stemsep.kernels.cuda.driver import Driver
from stemsep.kernels.cuda.nvrtc import Nvrtc, find_nvrtc
from stemsep.kernels.cuda.program import Program
from stemsep_models import Variant
from stemsep_models.writer import GraphWriter
from tests.doubles.cuda.card import Card

# Lavapipe would spend far longer optimising these kernels than running them.
QUICK_LAVAPIPE = {"GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": "128"}


@pytest.fixture(scope="session")
def gpu():
    """The machine's GPU, or else lavapipe."""
    os.environ.update(QUICK_LAVAPIPE)
    from stemsep.kernels.webgpu.adapters import best_adapter
    from stemsep.kernels.webgpu.gpu import Gpu

    try:
        return Gpu(best_adapter(accept_software=True))
    except RuntimeError:
        if sys.platform == "linux" and "CI" in os.environ:
            raise
        pytest.skip("there is no GPU, and no lavapipe (mesa-vulkan-drivers)")


@pytest.fixture(scope="session")
def card_double(tmp_path_factory):
    if sys.platform != "linux" or not (shutil.which("g++") or "CI" in os.environ):
        pytest.skip("the double of an NVIDIA card needs g++ on Linux")
    return Card(tmp_path_factory.mktemp("card"))


@pytest.fixture(scope="session")
def cuda(request):
    """Loads a graph on the machine's NVIDIA card, or else on its double."""
    driver = None
    with suppress(OSError, RuntimeError):
        driver = Driver()
    if driver and (library := find_nvrtc(sys.executable)):
        compile = partial(Nvrtc(library).compile, capability=driver.capability)
    else:
        card = request.getfixturevalue("card_double")
        driver, compile = Driver(str(card.driver)), card.compile

    def load(path):
        plan = building.plan_for_cuda(path, driver.capability)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(building, "MODULES", 2)  # since each run of g++ takes a while
            program = Program(driver, building.build(plan, compile))
        program.plan = plan
        return program

    return SimpleNamespace(load=load)


@pytest.fixture(params=["gpu", "cuda"])
def platform(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def graph_file(tmp_path):
    """Saves what `write(g, *inputs)` writes."""

    def save(write, shapes, output, precision="fp32"):
        g, inputs = (
            GraphWriter(Variant("kernels", precision), True),
            dict(zip("abc", shapes, strict=False)),
        )
        model = g.finish(inputs, {"y": output}, [g.to_float(write(g, *inputs))])
        onnx.save(model, tmp_path / "graph.onnx")
        return tmp_path / "graph.onnx"

    return save


@pytest.fixture
def check(platform, graph_file):
    """Runs a graph through the kernels, and compares it with NumPy's answer."""

    def check(write, inputs, expected, precision="fp32", tolerance=2e-5):
        path = graph_file(write, [x.shape for x in inputs], expected.shape, precision)
        program = platform.load(path)
        for slot, size in enumerate(program.plan.slot_bytes if hasattr(platform, "slot") else ()):
            unwritten = np.full(size, 255, np.uint8)  # NaN, so that it shows
            platform.device.queue.write_buffer(platform.slot(slot, size), 0, unwritten)
        actual = np.empty(expected.shape, np.float32)
        arrays = (np.ascontiguousarray(x, np.float32) for x in inputs)
        program(dict(zip("abc", arrays, strict=False)), {"y": actual})
        np.testing.assert_allclose(actual, expected, 0, tolerance * max(np.abs(expected).max(), 1))
        return program.plan

    return check
