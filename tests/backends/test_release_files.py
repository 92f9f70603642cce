"""What the first release stored. It wrote the files in `release/` for Toy(), on the double."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from stemsep.backends.amd import background, runtimes, store
from stemsep.backends.installs import registry
from stemsep.system.paths import cache_dir
from tests.backends.test_cache import MODEL
from tests.backends.test_doctor import finding
from tests.doubles.machine import until
from tests.support.command import stemsep

RELEASE = Path(__file__).with_name("release")


@pytest.fixture(autouse=True)
def the_same_runtime(radeon, monkeypatch):
    """The double reports the commit of whichever ONNX Runtime is installed."""
    find = runtimes.find

    def find_that_build(*arguments):
        target, worker = find(*arguments)
        return replace(target, build="onnxruntime 1.23.2 fab30a4"), worker

    monkeypatch.setattr(runtimes, "find", find_that_build)
    (install,) = registry.recorded()
    record = (RELEASE / "runtimes.json").read_text().replace("/PYTHON", install.python)
    (registry.folder() / "runtimes.json").write_text(record)
    assert registry.recorded() == [install]


def test_its_program_is_listed_as_outdated_and_replaced_behind_a_job(radeon, chain, caplog):
    shutil.copytree(RELEASE / "programs", cache_dir() / "programs")
    (old,) = store.programs()
    listing = stemsep("cache", "list").out
    assert store.is_whole(old) and "Dimensions do not match" in listing
    assert "(mixed precision, bare graph, without rewrite_reshapes, outdated)" in listing
    assert finding().detail.endswith("its program is for an older stemsep's graph")

    radeon.fault("compile", "block")
    with chain() as auto:
        assert auto.separate() == "webgpu"
        assert "is for an older stemsep's graph" in caplog.text
        radeon.release()
        until(lambda: auto.separate() == "migraphx")
    assert old in store.programs() and len(radeon.events("compile")) == 1


def test_its_export_imports_and_is_compiled_again_in_the_background(radeon, monkeypatch):
    monkeypatch.setattr(
        "stemsep.cli.commands.cache.load_model", lambda name, repo: {"toy": MODEL}[name]
    )
    radeon.fault("compile", "block")
    outcome = stemsep("cache", "import", RELEASE / "export.zip")
    assert outcome.status == 0 and "compiles again now, in the background" in outcome.err
    (old,) = store.programs()
    assert store.is_whole(old) and background.running()
    radeon.release()
    until(lambda: not background.running())
    assert sorted(each.key.is_outdated for each in store.programs()) == [False, True]
    assert "again" not in stemsep("cache", "import", RELEASE / "export.zip").err
