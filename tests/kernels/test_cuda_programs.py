"""Compiling for real cards, which needs none, and what the driver's errors become."""

import ctypes
import sys
from functools import partial

import numpy as np
import pytest

from stemsep.backends.failures import Failure, explained, is_out_of_memory
from stemsep.kernels.cuda.building import build, plan_for_cuda
from stemsep.kernels.cuda.driver import Driver
from stemsep.kernels.cuda.nvrtc import Nvrtc, find_nvrtc
from stemsep.kernels.cuda.program import Compiled, Program
from stemsep_models.writer import MICROSOFT


@pytest.fixture(scope="module")
def nvrtc():
    if not (library := find_nvrtc(sys.executable)):
        assert sys.platform != "linux", "the test extra installs it"
        pytest.skip("NVRTC is not installed")
    return Nvrtc(library)


def every_template(g, x):
    for convert in (g.to_product, g.to_float):
        x = convert(g.linear(g.layer_norm(x, np.ones(16)), np.eye(16)))
        x = g.op("MultiHeadAttention", x, x, x, num_heads=1, scale=1.0, domain=MICROSOFT)
    return g.transpose(g.op("Gelu", g.op("MatMul", x, np.eye(16))), 0, 2, 1)


@pytest.mark.parametrize("capability", [75, 120])  # the oldest and the newest
def test_nvidias_compiler_takes_every_template(nvrtc, graph_file, capability):
    plan = plan_for_cuda(
        graph_file(every_template, [(1, 16, 16)], (1, 16, 16), "mixed"), capability
    )
    kinds = {kernel.label.split()[0] for kernel in plan.kernels}
    assert kinds >= {"tensor-product", "tensor-attention", "product", "attention", "norm"}
    layout, modules, _ = build(plan, partial(nvrtc.compile, capability=capability))
    assert all(step.entry.encode() in modules[step.module] for step in layout.steps)


def test_a_card_from_before_turing_gets_the_plain_templates(graph_file):
    plan = plan_for_cuda(graph_file(every_template, [(1, 16, 16)], (1, 16, 16), "mixed"), 61)
    assert not any(kernel.label.startswith("tensor") for kernel in plan.kernels)


def test_a_card_that_the_compiler_does_not_know_is_left_to_webgpu(nvrtc):
    with pytest.raises(RuntimeError) as error:
        nvrtc.compile([""], 61)
    assert explained(Failure(str(error.value))).reason == "this CUDA has no code for the card"


def test_a_stored_program_runs_once_the_card_has_room(card_double, graph_file, tmp_path):
    path = graph_file(lambda g, x: g.op("Mul", x, np.arange(8.0)), [(64, 8)], (64, 8))
    build(plan_for_cuda(path, 89), card_double.compile).write(tmp_path / "program", "stamp")
    program = Program(Driver(str(card_double.driver)), Compiled.read(tmp_path / "program", "stamp"))
    inputs, result = {"a": np.ones((64, 8), np.float32)}, np.empty((64, 8), np.float32)

    room = ctypes.c_size_t.in_dll(ctypes.CDLL(card_double.driver), "room")
    plenty, room.value = room.value, 100
    with pytest.raises(RuntimeError) as error:
        program(inputs, {"y": result})
    room.value = plenty
    assert is_out_of_memory(Failure(str(error.value)))
    program(inputs, {"y": result})
    assert (result == np.arange(8)).all()
