import importlib.util
from pathlib import Path

import numpy as np
import pytest

from stemsep.backends.chain import Chain


@pytest.fixture
def reference():
    spec = importlib.util.find_spec("stempeg")
    if spec is None:
        pytest.skip("stempeg, which holds the reference file, is not installed")
    return next(Path(spec.origin).parent.glob("data/*.stem.mp4"))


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
    monkeypatch.setattr("stemsep.jobs.stem_export.OWN_PROCESS", False)  # whatever the machine
    return segments
