import os
import sys

import numpy as np
import onnx
import pytest

from stemsep_models import Variant
from stemsep_models.writer import GraphWriter

# Lavapipe would spend far longer optimising these kernels than running them.
QUICK_LAVAPIPE = {"GALLIVM_PERF": "nopt", "LP_NATIVE_VECTOR_WIDTH": "128"}


@pytest.fixture(scope="session")
def gpu():
    """The machine's GPU, or else lavapipe."""
    os.environ.update(QUICK_LAVAPIPE)
    from stemsep.kernels.adapters import best_adapter
    from stemsep.kernels.gpu import Gpu

    try:
        return Gpu(best_adapter(accept_software=True))
    except RuntimeError:
        if sys.platform == "linux" and "CI" in os.environ:
            raise
        pytest.skip("there is no GPU, and no lavapipe (mesa-vulkan-drivers)")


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
def check(gpu, graph_file):
    """Runs a graph through the kernels, and compares it with NumPy's answer."""

    def check(write, inputs, expected, precision="fp32", tolerance=2e-5):
        program = gpu.load(graph_file(write, [x.shape for x in inputs], expected.shape, precision))
        for slot, size in enumerate(
            program.plan.slot_bytes
        ):  # so that what is left unwritten shows
            gpu.device.queue.write_buffer(gpu.slot(slot, size), 0, np.full(size, 255, np.uint8))
        actual = np.empty(expected.shape, np.float32)
        arrays = (np.ascontiguousarray(x, np.float32) for x in inputs)
        program(dict(zip("abc", arrays, strict=False)), {"y": actual})
        np.testing.assert_allclose(actual, expected, 0, tolerance * max(np.abs(expected).max(), 1))
        return program.plan

    return check
