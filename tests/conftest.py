import importlib.util
import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from stemsep_models.graph_files import run_here
from tests.doubles import fake_backend
from tests.support.seeded_model import write_tiny_models

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

pytest_plugins = ["tests.support.pipeline"]
with suppress(ImportError):  # without Qt, tests/gui skips itself
    from PyQt6 import QtSvg, QtTest, QtWidgets  # noqa: F401

    pytest_plugins.append("pytestqt.plugin")

os.environ["STEMSEP_DEMUCS_URL"] = ""  # not even a fixture may fall back to Demucs's own server
os.environ["STEMSEP_KEYNET_URL"] = ""
TRAINED_MODEL_DIR = os.environ.get("STEMSEP_MODEL_DIR")


@pytest.fixture(scope="session")
def tiny_repo(tmp_path_factory):
    """A folder with tiny seeded htdemucs, htdemucs_ft and htdemucs_6s."""
    return write_tiny_models(tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="session")
def trained_repo():
    """The folder of trained weights that the caller named, or None for the hub's."""
    return TRAINED_MODEL_DIR


@pytest.fixture(autouse=True)
def own_folders(tiny_repo, tmp_path_factory, monkeypatch):
    """No test sees the user's files or the hub, and every model is a tiny one."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("STEMSEP_CACHE_DIR", str(home / "cache"))
    monkeypatch.setenv("STEMSEP_DATA_DIR", str(home / "data"))
    monkeypatch.setenv("STEMSEP_CONFIG_DIR", str(home / "config"))
    monkeypatch.setenv("WAKEPY_FAKE_SUCCESS", "1")  # leaves the desktop's power settings alone
    monkeypatch.setenv("STEMSEP_SYSROOT", str(home))  # hides Linux's GPUs
    monkeypatch.setenv("STEMSEP_MODEL_DIR", str(tiny_repo))
    monkeypatch.setenv("TORCH_HOME", str(home / "torch"))  # hides Demucs's downloads
    monkeypatch.setattr("stemsep.engine.models._build_in_child", run_here)  # saves its imports


@pytest.fixture(autouse=True)
def own_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def reference():
    spec = importlib.util.find_spec("stempeg")
    if spec is None:
        pytest.skip("stempeg, which holds the reference file, is not installed")
    return next(Path(spec.origin).parent.glob("data/*.stem.mp4"))


@pytest.fixture
def pass_through(monkeypatch):
    """In place of the network: every stem is an equal share of the mix. Counts the segments."""
    monkeypatch.setattr("stemsep.system.child_pool.HELPERS.is_used", False)  # on any machine
    return fake_backend.register(monkeypatch)


@pytest.fixture
def offset_left_in(monkeypatch):
    """The model gets the signal with its DC offset, as it did where the vectors were made."""
    monkeypatch.setattr("stemsep.engine.mix.MIN_OFFSET", float("inf"))
