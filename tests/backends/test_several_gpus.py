"""A machine with more than one GPU."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from stemsep.backends.amd import store
from stemsep.backends.diagnostics.gpus import usable_gpus
from stemsep.errors import BackendUnavailable
from tests.backends.test_compile import compile_toy
from tests.doubles.machine import RADEON, RYZEN, until


def test_only_cards_with_a_runtime_are_listed(machine):
    assert usable_gpus() == []
    for card in (RYZEN, RADEON, RADEON):
        machine.add_gpu(card)
    machine.add_nvidia("NVIDIA GeForce GTX 1080", capability="6.1")
    machine.add_nvidia()
    assert usable_gpus() == ["webgpu"]
    machine.install("cuda")
    assert usable_gpus() == ["cuda:1"]
    machine.install("rocm-only")
    assert usable_gpus() == ["rocm:1", "rocm:2", "cuda:1"]
    machine.install("1.23")
    assert usable_gpus() == ["migraphx:1", "migraphx:2", "cuda:1"]


def test_two_cards_of_one_kind_share_one_compile(radeon, chain):
    radeon.add_gpu()
    radeon.fault("compile", "block")
    with chain("migraphx:0") as first, chain("migraphx:1") as second, ThreadPoolExecutor() as pool:
        both = [pool.submit(each.separate, marked=True) for each in (first, second)]
        until(lambda: first.status.compiling_for and second.status.compiling_for)
        radeon.release()
        assert [each.result() for each in both] == ["migraphx"] * 2
    assert len(radeon.events("compile")) == 1
    assert {each["gpu"] for each in radeon.events("marked")} == {0, 1}


def test_a_faulty_card_does_not_cost_the_other_its_program(radeon, chain):
    radeon.add_gpu()
    program = compile_toy(number=0).program
    radeon.fault("run", "wrong", gpu=1)
    with chain("migraphx:1") as faulty, pytest.raises(BackendUnavailable, match="known segment"):
        faulty.separate()
    assert store.programs() == [program] and not store.failures()


def test_a_faulty_cards_failed_compile_is_not_held_against_the_other(radeon):
    radeon.add_gpu()
    radeon.fault("compile", "SIGABRT", gpu=1, MIGRAPHX_MLIR_USE_SPECIFIC_OPS="attention")
    radeon.fault("compile", "oom", gpu=1)
    with pytest.raises(BackendUnavailable, match="out of memory"):
        compile_toy(number=1)
    (failed,) = store.failures()
    assert compile_toy(number=0).program.key == failed.key
