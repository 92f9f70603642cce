"""The CUDA back end, and keeping a card fed within its memory."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from stemsep.backends.chain import ChainStatus
from stemsep.backends.execution.process import GPU_SLOTS
from stemsep.errors import BackendUnavailable
from stemsep.system.paths import cache_dir
from tests.doubles.machine import is_gone, until
from tests.doubles.toy import Toy
from tests.support.command import stemsep


@pytest.fixture
def geforce(machine):
    machine.add_nvidia()
    machine.install("cuda")
    return machine


def separate_many(chain, count=24):
    networks = [Toy()]
    chain.start(networks)
    with ThreadPoolExecutor(GPU_SLOTS) as pool:
        return set(pool.map(chain.separate, networks * count))


@pytest.mark.parametrize(("precision", "used"), [("auto", "mixed"), ("fp32", "fp32")])
def test_cuda_comes_before_webgpu(geforce, chain, precision, used):
    with chain(precision=precision) as auto:
        assert auto.separate() == "cuda"
        assert auto.status == ChainStatus("cuda", "NVIDIA GeForce RTX 4070", used)
    assert not geforce.events("adapters", "webgpu")


def test_a_wrong_answer_in_mixed_precision_leads_to_fp32(geforce, chain):
    geforce.fault("run", "wrong", backend="cuda", precision="mixed")
    with chain("cuda") as cuda:
        assert cuda.separate() == "cuda"
        assert cuda.status.precision == "fp32"


def test_a_number_picks_the_card(geforce, chain):
    geforce.add_nvidia()
    with chain("cuda:1") as cuda:
        assert cuda.separate() == "cuda"
    assert {event["gpu"] for event in geforce.events("run", "cuda")} == {1}
    with chain("cuda:2") as cuda, pytest.raises(BackendUnavailable, match="there is no GPU 2"):
        cuda.separate()


def test_a_program_is_compiled_once_and_again_if_it_is_damaged_or_out_of_date(geforce, chain):
    def compiles():
        with chain() as auto:
            assert auto.separate() == "cuda"
        return len(geforce.events("compile", "cuda"))

    assert (compiles(), compiles()) == (1, 1)
    (program,) = (cache_dir() / "graphs").glob("*-sm_89.zip")
    program.write_bytes(program.read_bytes().replace(b"__global__", b"__glob4l__"))
    assert (compiles(), compiles()) == (2, 2)
    next(geforce.home.rglob("libnvrtc.so.13")).write_text("13.1")
    assert (compiles(), compiles()) == (3, 3)
    assert list(program.parent.glob("*.zip")) == [program]


def test_an_environment_without_the_compiler_is_told_to_set_up(geforce, chain):
    next(geforce.home.rglob("libnvrtc.so.13")).unlink()
    with chain() as auto:
        assert auto.separate() == "webgpu"
    assert "lacks NVIDIA's compiler, NVRTC; " in auto.said[0]
    assert "run 'stemsep setup --for nvidia'" in stemsep("doctor").out


def test_memory_that_cannot_be_pinned_still_serves(geforce, chain):
    geforce.fault("pin", "raise", "cuMemHostRegister_v2 failed", backend="cuda")
    with chain() as auto:
        assert auto.separate() == "cuda"
    assert geforce.events("pin", "cuda")


@pytest.mark.parametrize("backend", ["cuda", "rocm"])
def test_a_card_that_runs_out_of_memory_gets_fewer_segments_at_once(
    machine, chain, caplog, backend
):
    if backend == "cuda":
        machine.add_nvidia()
    else:
        machine.add_gpu()
        machine.set_rocm("7.2.1")
    machine.install("cuda" if backend == "cuda" else "rocm-only")
    machine.limit_gpu_memory(segments=1)
    with chain(backend) as gpu:
        assert separate_many(gpu) == {backend}
    assert machine.events("out of memory", backend)
    assert caplog.messages[-1].endswith("is short of memory, so it gets 1 segment at a time.")
    assert len({event["pid"] for event in machine.events("run", backend)}) == 1


def test_a_card_without_room_for_one_segment_leaves_it_to_the_next_back_end(geforce, chain, caplog):
    geforce.fault("marked", "oom", backend="cuda")
    with caplog.at_level(logging.DEBUG), chain() as auto:
        assert auto.separate(marked=True) == "webgpu"
    assert "the GPU is out of memory" in auto.said[1]
    assert any("Worker" in line and "cuMemAlloc" in line for line in caplog.messages)


def test_a_track_does_not_wait_for_a_slow_start(geforce, chain, monkeypatch):
    geforce.fault("compile", "block", backend="cuda")
    with chain() as auto:
        monkeypatch.setenv("STEMSEP_START_PATIENCE", "0.01")
        auto.start([Toy()])
        monkeypatch.setenv("STEMSEP_START_PATIENCE", "600")
        assert auto.separate() == "webgpu"
        assert auto.said[0].endswith("while CUDA starts.")
        geforce.release()
        until(lambda: auto.separate() == "cuda")
        until(lambda: is_gone(geforce.events("run", "webgpu")[0]["pid"]))
