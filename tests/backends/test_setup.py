"""`stemsep setup`: what it plans for each machine, and real installs of wheels made here."""

import json
import sys
import sysconfig
import threading
from pathlib import Path

import pytest

from stemsep.backends.amd import wheels
from stemsep.backends.amd.wheels import Wheels
from stemsep.backends.backend import OWN_VERSION
from stemsep.backends.cuda import backend as cuda
from stemsep.backends.installs import inventory, setup
from stemsep.errors import BackendUnavailable, Cancelled, StemsepError
from tests.doubles.amd_index import write_wheel
from tests.doubles.machine import RADEON, RYZEN, files_of
from tests.support.command import stemsep


@pytest.fixture
def wheel(machine, tmp_path, monkeypatch):
    """Makes wheels. uv finds them, and a NumPy that points to ours, without a network."""
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(sys.executable).resolve().parent), prepend=":")
    machine.add_gpu()

    def make(name, dialect=None):
        files = files_of(dialect) if dialect else {}
        files |= {"numpy.pth": sysconfig.get_path("platlib")} if name == "numpy" else {}
        return write_wheel(tmp_path, name, "1.0", files)

    make("numpy")
    return make


def environments():
    return sorted(inventory.folder().glob("env-*"))


@pytest.mark.parametrize(
    ("rocm", "package"),
    [
        ("6.4.0", "rocm-rel-6.4/onnxruntime_rocm-1.21.0-cp312-cp312-linux_x86_64.whl"),
        ("6.4.3", "rocm-rel-6.4.3/onnxruntime_rocm-1.21.0-cp312"),
        ("7.0.2", "rocm-rel-7.0/onnxruntime_rocm-1.22.1-cp312"),
        ("7.1.1", "rocm-rel-7.1.1/onnxruntime_migraphx-1.23.1-cp312"),
        ("7.2.0", "rocm-rel-7.2/onnxruntime_migraphx-1.23.2-cp312"),
        ("7.2.9", "rocm-rel-7.2.4/onnxruntime_migraphx-1.23.2-cp312"),
        ("10.1.0", "onnxruntime-ep-migraphx==1.0.0+rocm10.1.0"),
        (None, "rocm[libraries,device-gfx1201]==10.1.0"),
    ],
)
def test_a_dry_run_shows_amds_build_for_the_release(machine, rocm, package):
    machine.add_gpu()
    if rocm:
        machine.set_rocm(rocm)
    outcome = stemsep("setup", "--dry-run")
    assert outcome.status == 0 and package in outcome.out
    assert "gfx1201" in outcome.out and "Python: 3.12" in outcome.out
    assert not inventory.folder().exists()


def test_without_a_wheel_it_turns_to_rocms_own_module(machine):
    machine.add_gpu(RADEON)
    machine.set_rocm("7.14.0")  # its wheel is for Instinct cards
    assert "rocm[libraries,device-gfx1201]==10.1.0" in setup.plan_setup().packages
    machine.write("opt/rocm/lib/migraphx.cpython-310-x86_64-linux-gnu.so")
    assert (setup.plan_setup().python, setup.plan_setup().packages) == ("3.10", ("numpy",))


@pytest.mark.parametrize(
    ("version", "rocm", "stack"),
    [
        *[(120001, rocm, "gfx1201]==10.1.0") for rocm in ("7.13.0", "7.14.0", "10.3.0")],
        *[(110003, rocm, "gfx1103]==10.2.0") for rocm in (None, "10.1.0")],
    ],
)
def test_a_rocm_without_a_build_is_no_worse_than_none(machine, version, rocm, stack):
    machine.add_gpu(RADEON | {"gfx_target_version": version})
    if rocm:
        machine.set_rocm(rocm)
    assert f"rocm[libraries,device-{stack}" in setup.plan_setup().packages


@pytest.mark.parametrize("rocm", [None, "10.2.0"])
def test_rocm_10_is_not_offered_to_an_mi100(machine, rocm):
    machine.add_gpu(RADEON | {"gfx_target_version": 90008})
    if rocm:
        machine.set_rocm(rocm)
    with pytest.raises(StemsepError, match=r"no runtime for that; install ROCm 7\.2\.4"):
        setup.plan_setup()


def test_after_a_failed_download_the_next_stack_is_installed(machine, wheel, monkeypatch):
    machine.set_rocm("7.1.1")
    shown = stemsep("setup", "--dry-run").out
    order = [shown.index(each) for each in ("rel-7.1.1/", "rel-7.1/", "rocm[libraries")]
    assert order == sorted(order) and "If that fails or does not load" in shown

    there = wheel("onnxruntime_migraphx", "1.23")
    gone = there.parent / "gone" / there.name
    paths = {"7.1.1": gone, "7.1.0": there}
    builds = {rocm: Wheels(OWN_VERSION, (str(path), "numpy")) for rocm, path in paths.items()}
    monkeypatch.setattr(wheels, "for_rocm", lambda rocm, gfx: builds)
    outcome = stemsep("setup", "--yes")
    assert "Trying the next choice" in outcome.err and "Ready" in outcome.err
    assert len(environments()) == len(inventory.recorded()) == 1


def test_nothing_is_planned_without_a_supported_gpu(machine):
    assert "there is no AMD GPU" in stemsep("setup", "--yes").err
    machine.add_gpu(RYZEN)
    assert "--wheel or --python, or leave this GPU to WebGPU" in stemsep("setup", "--yes").err


@pytest.mark.parametrize(("minor", "numpy"), [(10, "numpy<2"), (12, "numpy<2"), (13, "numpy")])
def test_a_wheels_name_gives_its_python_and_numpy(machine, minor, numpy):
    url = f"https://example.org/onnxruntime_migraphx-1.23.2%2Br-cp3{minor}-cp3{minor}-linux.whl"
    plan = setup.plan_setup([url])
    assert (plan.name, plan.python) == ("onnxruntime-migraphx", f"3.{minor}")
    assert plan.packages == (url, numpy)


@pytest.mark.parametrize(("terminal", "status"), [(True, 1), (False, 2)])
def test_it_asks_first(wheel, monkeypatch, terminal, status):
    monkeypatch.setattr("sys.stdin.isatty", lambda: terminal)
    monkeypatch.setattr("builtins.input", lambda prompt: "")
    assert stemsep("setup", "--wheel", wheel("onnxruntime_rocm")).status == status
    assert not inventory.folder().exists()


def test_an_install_works_and_only_a_whole_one_replaces_it(wheel, chain, tmp_path):
    path = wheel("onnxruntime_rocm", "rocm-only")
    assert "Ready" in stemsep("setup", "--yes", "--wheel", path).err
    first, record = environments(), inventory.recorded()

    cancel = threading.Event()
    with pytest.raises(Cancelled):
        setup.install(setup.plan_setup([str(path)]), lambda line: cancel.set(), cancel)
    assert "holds no runtime" in stemsep("setup", "-y", "--wheel", wheel("onnxruntime_rocm")).err
    path.write_text("half a download")
    assert "nothing was changed" in stemsep("setup", "-y", "--wheel", path).err
    assert (environments(), inventory.recorded()) == (first, record)
    with chain() as auto:
        assert auto.separate() == "rocm"

    (inventory.folder() / "env-0123456789ab").mkdir()  # left by a kill
    assert stemsep("setup", "-y", "--wheel", wheel("onnxruntime_rocm", "rocm-only")).status == 0
    assert len(environments()) == 1 and environments() != first

    Path(inventory.recorded()[0].python).unlink()  # as when the system's Python is upgraded
    with (
        chain("rocm") as gpu,
        pytest.raises(BackendUnavailable, match=f"stemsep setup --wheel={path}"),
    ):
        gpu.separate()


def test_the_environment_ignores_the_callers_python_home(wheel, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(tmp_path / "app"))
    installed = setup.install(setup.plan_setup([str(wheel("onnxruntime_rocm", "rocm-only"))]))
    assert installed.problem is None
    assert str(tmp_path / "app") not in (environments()[0] / "pyvenv.cfg").read_text()


def test_a_named_python_is_used_as_it_is(machine, chain, tmp_path):
    machine.add_gpu()
    python = machine.environment(tmp_path / "mine", "rocm-only")
    assert stemsep("setup", "--yes", "--python", python).status == 0
    assert not environments()
    with chain() as auto:
        assert auto.separate() == "rocm"


def test_a_newer_record_is_refused_and_kept(radeon):
    path = inventory.folder() / "runtimes.json"
    path.write_text(json.dumps({"format": 2}))
    assert "format 2, from a newer" in stemsep("setup", "-y", "--python", sys.executable).err
    assert json.loads(path.read_text()) == {"format": 2}


@pytest.mark.parametrize(
    ("amd", "flags", "package"),
    [
        (RYZEN, [], "nvidia-cuda-nvrtc"),
        (RADEON, [], "onnxruntime-ep-migraphx"),
        (RADEON, ["--for", "NVIDIA"], "nvidia-cuda-nvrtc"),
    ],
)
def test_the_best_gpu_is_set_up_unless_the_other_is_named(machine, amd, flags, package):
    machine.add_gpu(amd)
    machine.add_nvidia()
    assert f"Package: {package}" in stemsep("setup", "--dry-run", *flags).out


def test_cuda_gets_a_runtime_of_its_own_beside_amds(machine, wheel, chain, monkeypatch):
    machine.install("rocm-only")
    machine.add_nvidia()
    wheel("nvidia_cuda_nvrtc", "cuda")
    monkeypatch.setattr(cuda, "PACKAGE", "nvidia-cuda-nvrtc")
    assert "Ready" in stemsep("setup", "--yes", "--for", "nvidia").err
    assert [each.name for each in inventory.recorded()] == ["cuda", "amd"]
    text = stemsep("doctor").out
    assert "GPU 0: NVIDIA GeForce RTX 4070, 12.0 GiB" in text and "ROCm      working" in text
    assert "CUDA      working: NVIDIA GeForce RTX 4070, with NVRTC 13.0" in text
    with chain("cuda") as gpu:
        assert gpu.separate() == "cuda"


@pytest.mark.parametrize("package", ["nvidia-cuda-nvrtc-cu12", "onnxruntime-gpu==1.0"])
def test_a_named_package_brings_the_compiler_of_another_cuda(
    machine, wheel, chain, tmp_path, package
):
    machine.add_nvidia(driver="550.163.01")
    library = {"nvidia/cuda_nvrtc/lib/libnvrtc.so.12": "12.4"}
    write_wheel(tmp_path, "nvidia-cuda-nvrtc-cu12", "1.0", library)
    needs = ["nvidia-cuda-nvrtc-cu12; extra == 'cuda'"]
    write_wheel(tmp_path, "onnxruntime-gpu", "1.0", {}, needs, extras=["cuda"])
    assert "Ready" in stemsep("setup", "--yes", "--wheel", package).err
    assert "with NVRTC 12.4" in stemsep("doctor").out
    with chain("cuda") as gpu:
        assert gpu.separate() == "cuda"


@pytest.mark.parametrize("flag", ["--python", "--wheel"])
def test_a_home_that_is_nobodys_is_wrong_usage(machine, flag):
    assert stemsep("setup", flag, "~nobody9/x").status == 2
