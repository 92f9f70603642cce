"""How many segments the CPU works on at once, and how two share two cores."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from stemsep.backends import known
from stemsep.backends.backend import LoadRequest
from stemsep.backends.cpu import backend, pairs
from stemsep.backends.execution.process import Scope
from stemsep_models import Variant, load_model
from tests.doubles.machine import PATIENCE, until

HTDEMUCS, ROFORMER = 330e9, 3.1e12


@pytest.mark.parametrize(
    ("cores", "free_gb", "operations", "unpaired", "paired"),
    [
        (1, 8, HTDEMUCS, 1, 1),
        (2, 8, HTDEMUCS, 1, 2),
        (2, 0.5, HTDEMUCS, 1, 1),
        (2, 8, ROFORMER, 1, 1),
        (4, 8, HTDEMUCS, 1, 1),
        (16, 8, HTDEMUCS, 4, 4),
        (16, 8, ROFORMER, 2, 2),
    ],
)
def test_the_lanes_fit_the_machine(cores, free_gb, operations, unpaired, paired, monkeypatch):
    memory = SimpleNamespace(available=int(free_gb * 1e9))
    monkeypatch.setattr(backend, "usable_cores", lambda: cores)
    monkeypatch.setattr(backend.psutil, "virtual_memory", lambda: memory)
    lanes = [backend.default_lanes(operations, may_pair=each) for each in (False, True)]
    assert lanes == [unpaired, paired]


@pytest.fixture
def network(tiny_repo, tmp_path):
    return load_model("htdemucs", tmp_path, tiny_repo).networks[0]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_segment_has_the_same_bytes_alone_and_in_a_pair(network, precision, monkeypatch):
    monkeypatch.setattr(backend, "usable_cores", lambda: 2)
    segments = [np.roll(known.segment(network), 100 * number, axis=1) for number in range(6)]
    with Scope() as scope, ThreadPoolExecutor(3) as pool:
        runner = backend.Cpu(precision).open(LoadRequest([network], scope))
        assert runner.worker.launch.route == backend.PAIRS_ROUTE
        alone = [runner.run(network, each, None) for each in segments]
        together = list(pool.map(lambda each: runner.run(network, each, None), segments))
    assert np.array_equal(alone, together)


@pytest.mark.parametrize(("delay", "joins"), [(0.1, True), (1, False)])
def test_only_a_prompt_second_segment_borrows_the_pools_thread(monkeypatch, delay, joins):
    now, ran, may_end = [0], [], Event()

    def as_first(inputs, outputs):
        ran.append("first")
        assert may_end.wait(PATIENCE)

    monkeypatch.setattr(pairs, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(pairs, "_on_pool", lambda *_: ran.append("second"))
    monkeypatch.setattr(pairs.Pairs, "_open", lambda *_: None)
    monkeypatch.setattr(pairs.Pairs, "_program", lambda *_: as_first)
    route = pairs.Pairs()
    program = route.load("", {})
    with ThreadPoolExecutor(2) as pool:
        pool.submit(program, {}, {})
        until(lambda: ran)
        now[0] = delay
        later = pool.submit(program, {}, {})
        until(lambda: later.done() or route._changed._waiters)
        may_end.set()
    assert ran == ["first", "second" if joins else "first"]


def test_an_error_on_the_pools_thread_reaches_the_caller(network):
    graph = network.graph(Variant("cpu"))
    session = pairs.Pairs()._open(str(graph.file()), {"session": {"intra_op_num_threads": 2}})
    with pytest.raises(RuntimeError, match="invalid dimensions"):
        pairs._on_pool(session, {"wave": np.zeros((1, 2, 5), np.float32)}, {"stems": np.zeros(1)})
