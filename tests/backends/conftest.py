import sys

import numpy as np
import pytest

from stemsep.backends.amd import background
from stemsep.backends.chain import Chain
from stemsep.options import Runtime
from tests.doubles.machine import Machine
from tests.doubles.toy import Toy, segment


@pytest.fixture
def machine(own_folders, tmp_path_factory, monkeypatch):
    """With no GPU, no ROCm and no runtime yet."""
    if sys.platform != "linux":
        pytest.skip("the doubles are those of a Linux machine")
    yield Machine(tmp_path_factory.mktemp("machine"), monkeypatch)
    background.stop()


@pytest.fixture
def radeon(machine):
    """After `stemsep setup` with ROCm 7.2."""
    machine.add_gpu()
    machine.set_rocm("7.2.1")
    machine.install("1.23")
    return machine


class ToyChain(Chain):
    def __init__(self, device="auto", **options):
        self.said = []
        super().__init__(Runtime(device=device, **options), self.said.append)

    def separate(self, network=None, marked=False, tolerance=1e-6, cancel=None):
        """Checks the stems, and returns the back end's name."""
        network = network or Toy()
        stems, backend = self.run(network, segment(marked), cancel)
        np.testing.assert_allclose(stems, network.gains * segment(marked), rtol=tolerance)
        return backend


@pytest.fixture
def chain():
    return ToyChain
