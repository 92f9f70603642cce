from types import SimpleNamespace

import pytest

from stemsep.backends.cpu import backend

HTDEMUCS, ROFORMER = 330e9, 3.1e12


@pytest.mark.parametrize(
    ("cores", "free_gb", "operations", "in_fp32", "in_int8"),
    [
        (1, 8, HTDEMUCS, 1, 1),
        (2, 8, HTDEMUCS, 1, 2),
        (2, 0.5, HTDEMUCS, 1, 1),
        (2, 8, ROFORMER, 1, 1),
        (16, 8, HTDEMUCS, 4, 4),
        (16, 8, ROFORMER, 2, 2),
    ],
)
def test_the_lanes_fit_the_machine(cores, free_gb, operations, in_fp32, in_int8, monkeypatch):
    memory = SimpleNamespace(available=int(free_gb * 1e9))
    monkeypatch.setattr(backend, "usable_cores", lambda: cores)
    monkeypatch.setattr(backend.psutil, "virtual_memory", lambda: memory)
    lanes = [backend.default_lanes(operations, is_int8) for is_int8 in (False, True)]
    assert lanes == [in_fp32, in_int8]
