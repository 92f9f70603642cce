"""A made-up Linux machine with GPUs: its kernel files, its ROCm and its runtimes."""

import json
import os
import shutil
import sys
import sysconfig
import time
import venv
from pathlib import Path

import psutil

from stemsep.app import gpus
from stemsep.backends.cuda import backend as cuda
from stemsep.backends.installs import inventory
from stemsep.backends.limits import Meter
from tests.doubles.windows.registry import windows_registry

DOUBLES = Path(__file__).parent
PYTHON = f"python3.{sys.version_info.minor}"
PATIENCE = 300  # seconds; it only keeps a broken test from hanging
RADEON = {"gfx_target_version": 120001, "simd_count": 128, "device_id": 30033, "size": 34208743424}
RYZEN = {"gfx_target_version": 100306, "simd_count": 4, "device_id": 5710, "size": 536870912}


class Machine:
    def __init__(self, home, monkeypatch):
        self.home, self.root, self.faults = home, home / "root", []
        self._room, self._gfx, self._nvidia = None, [], []
        self._monkeypatch, self._adapters = monkeypatch, []
        monkeypatch.setattr(gpus, "PATIENCE", PATIENCE)
        monkeypatch.setattr(cuda, "ROUTE", "tests.doubles.cuda.route:Kernels")
        has_own = inventory.has_own  # the tests' own environment has the real compiler
        monkeypatch.setattr(
            inventory, "has_own", lambda name: "nvrtc" not in name and has_own(name)
        )
        self.write("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\n")
        self._save()
        for name in list(os.environ):
            if name.startswith(("ROC", "HIP_", "HSA_", "CUDA_", "MIGRAPHX_", "MIOPEN_")):
                monkeypatch.delenv(name)
        monkeypatch.setenv("STEMSEP_SYSROOT", str(self.root))
        monkeypatch.setenv("STEMSEP_START_PATIENCE", "600")  # a busy machine is no slow back end
        monkeypatch.setenv("STEMSEP_TUNE_AFTER", "never")  # so that compiles can be counted
        monkeypatch.setenv("DOUBLE_HOME", str(home))
        path = [DOUBLES / "runtime", DOUBLES / "webgpu", DOUBLES.parents[1]]
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, path)))

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def add_gpu(self, card=RADEON):
        number = len(list(self.root.glob("sys/class/kfd/kfd/topology/nodes/*")))
        node, minor = f"sys/class/kfd/kfd/topology/nodes/{number}", 127 + number
        facts = card | {"simd_per_cu": 2, "drm_render_minor": minor, "local_mem_size": 0}
        facts["unique_id"] = 0xABC0 + number
        self.write(f"{node}/properties", "".join(f"{k} {v}\n" for k, v in facts.items()))
        self.write(f"{node}/mem_banks/0/properties", f"size_in_bytes {card['size']}\n")
        self.write(f"sys/class/drm/renderD{minor}/device/revision", "0xc0\n")
        self.write("usr/share/libdrm/amdgpu.ids", "7551,\tC0,\tAMD Radeon AI PRO R9700\n")
        self.write("dev/kfd")
        self.write(f"dev/dri/renderD{minor}")
        self._gfx.append(card["gfx_target_version"])
        self._save()

    def add_nvidia(self, name="NVIDIA GeForce RTX 4070", driver="580.95.05", capability="8.9"):
        number = len(self._nvidia)
        uuid = f"GPU-7c1e52aa-03d4-b6f1-9e27-5d80c4a1f30{number}"
        facts = f"Model: \t\t {name}\nGPU UUID: \t {uuid}\nDevice Minor: \t {number}\n"
        self.write(f"proc/driver/nvidia/gpus/0000:0{number + 1}:00.0/information", facts)
        banner = f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {driver}  Release Build"
        self.write("proc/driver/nvidia/version", banner)
        self.write(f"dev/nvidia{number}")
        self._nvidia.append(f"echo '{name}, {uuid}, {driver}, 12282, {capability}'")
        self.write("usr/bin/nvidia-smi", "\n".join(["#!/bin/sh", *self._nvidia]))
        (self.root / "usr/bin/nvidia-smi").chmod(0o755)

    def add_wsl_gpu(self):
        """As ROCm's `rocminfo` lists it, the only way there."""
        self.write("dev/dxg")
        listing = "  Name: Ryzen\n  Name:  gfx1100 \n  Uuid: GPU-XX\n  Marketing Name:  RX 7900 XT "
        self.write("opt/rocm/bin/rocminfo", f"#!/bin/sh\necho '{listing}'")
        (self.root / "opt/rocm/bin/rocminfo").chmod(0o755)
        self._gfx.append(110000)
        self._save()

    def become_windows(self, *cards, build=26100):
        """For finding GPUs and routes, that is. Processes and locks stay Linux's."""
        self._monkeypatch.setitem(sys.modules, "winreg", windows_registry(cards, build))
        self.write("dev/dri/renderD128")  # WebGPU is always tried on Windows
        self._gfx, self._adapters = [120001], [pci_id for _, pci_id in cards]
        self._save()

    def limit_gpu_memory(self, segments):
        """Room for so many segments at once in one worker. The fault "oom" refuses outright."""
        self._room = segments
        self._save()

    def set_rocm(self, version):
        self.write("opt/rocm/.info/version", f"{version}-81\n")

    def install(self, dialect):
        """A runtime as `stemsep setup` leaves it, or ROCm's own module for "native"."""
        if dialect == "native":
            self.write(f"opt/rocm/lib/migraphx.cpython-3{sys.version_info.minor}-double.so")
            shutil.copy(DOUBLES / "native/migraphx.py", self.root / "opt/rocm/lib")
        else:
            python = self.environment(self.home / dialect, dialect)
            name, rocm = ("cuda", None) if dialect == "cuda" else ("amd", "7.2.1")
            others = [each for each in inventory.recorded() if each.name != name]
            inventory.record([inventory.RuntimeInstall(name, str(python), rocm=rocm), *others])

    def environment(self, folder, dialect):
        venv.create(folder, symlinks=True)
        for name, text in files_of(dialect).items():
            (path := folder / "lib" / PYTHON / "site-packages" / name).parent.mkdir(
                parents=True, exist_ok=True
            )
            path.write_text(text)
        return folder / "bin" / PYTHON

    def fault(self, event, do, text="", *, times=None, backend="migraphx", **when):
        """At each `event` whose facts match `when`.

        They include the environment, `precision`, `graph` (whole or bare), and `gpu`: its number.
        """
        when |= {"event": event, "backend": backend}
        self.faults.append({"when": when, "do": do, "text": text, "times": times})
        self._save()

    def mend(self):
        self.faults.clear()
        self._save()

    def without_webgpu(self):
        self.fault("adapters", "software", backend="webgpu")

    def hurry_hangs(self):
        """From now on, hours go by for a worker that is blocked, and no time for any other."""
        sample = Meter.sample

        def hurried(meter, interval):
            sample(meter, 3600 * (self.home / f"blocked-{meter._pid}").exists())

        self._monkeypatch.setattr(Meter, "sample", hurried)

    def release(self):
        (self.home / "release").touch()

    def events(self, event, backend="migraphx"):
        log = self.home / "events"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        found = map(json.loads, lines)
        return [each for each in found if (each["event"], each["backend"]) == (event, backend)]

    def _save(self):
        script = {"faults": self.faults, "room": self._room, "gfx": self._gfx}
        script["adapters"] = self._adapters
        (self.home / "script.new").write_text(json.dumps(script))
        (self.home / "script.new").replace(self.home / "script.json")


def files_of(dialect):
    """What an environment with this runtime holds."""
    if dialect == "cuda":
        return {"nvidia/cu13/lib/libnvrtc.so.13": "13.0"}
    return {"double.pth": path_file(dialect)}


def path_file(dialect):
    """The text of a .pth file that gives an environment the double, and our NumPy."""
    folders = [DOUBLES / "runtime", DOUBLES.parents[1], sysconfig.get_path("platlib")]
    folders += [DOUBLES / dialect] if dialect in ("plugin", "windows") else []
    return "\n".join([*map(str, folders), f"import os; os.environ['DOUBLE_DIALECT'] = {dialect!r}"])


def until(condition):
    """Waits for another process."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
