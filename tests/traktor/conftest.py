import numpy as np
import pytest

from stemsep.backends.chain import Chain


@pytest.fixture
def pass_through(monkeypatch):
    """In place of the network: every stem is an equal share of the mix. Counts the segments."""
    segments = []

    def run(self, network, segment, cancel=None):
        segments.append(network)
        return np.stack([segment / len(network.stems)] * len(network.stems)), "pass-through"

    monkeypatch.setattr(Chain, "start", lambda self, networks: None)
    monkeypatch.setattr(Chain, "width", 1)
    monkeypatch.setattr(Chain, "run", run)
    return segments
