"""Puts a runtime for AMD GPUs in a private environment, or records one that the user names."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock, Timeout
from uv import find_uv_bin

from stemsep.backends import hardware
from stemsep.backends.amd import runtimes, sites, wheels
from stemsep.backends.amd.sites import Site
from stemsep.backends.amd.wheels import Wheels
from stemsep.backends.failures import Absent, Failure
from stemsep.backends.process import TICK
from stemsep.backends.scope import Scope
from stemsep.errors import StemsepError, UsageError, raise_if_cancelled
from stemsep.system.processes import changed_environment

ENVIRONMENT = "env-"  # begins the name of each private environment


@dataclass(frozen=True)
class Plan:
    """What `install` will do, to be shown first."""

    summary: str
    name: str
    python: str  # a version, or an interpreter's path
    packages: tuple[str, ...]  # none: use the interpreter as it is
    indexes: tuple[str, ...] = ()
    command: str = "stemsep setup"


@dataclass(frozen=True)
class Installed:
    python: str
    problem: str | None  # why its runtime does not load yet, with the remedy


def plan(wheel: Sequence[str] = (), python: Path | None = None) -> Plan:
    """With no argument, AMD's build for this machine. Changes nothing."""
    if sys.platform != "linux":
        raise StemsepError("There is nothing to set up: on this system, GPUs work through WebGPU.")
    if python is not None:
        python = Path(shutil.which(python.expanduser()) or python).absolute()
        if not (python.is_file() and os.access(python, os.X_OK)):
            raise UsageError(f"{python} is not a Python interpreter.")
    if wheel:
        return _plan_named([_located(each) for each in wheel], python)
    if python is not None:
        command = shlex.join(["stemsep", "setup", "--python", str(python)])
        return Plan(f"Use the runtime that {python} has.", "python", str(python), (), (), command)
    return _plan_for_machine()


def install(
    plan: Plan,
    progress: Callable[[str], None] = lambda line: None,
    cancel: threading.Event | None = None,
) -> Installed:
    """Nothing counts as installed until the last step, which replaces one small file."""
    try:
        sites.folder().mkdir(parents=True, exist_ok=True)
        with FileLock(sites.folder() / "lock", blocking=False), Scope(cancel) as scope:
            others = [site for site in sites.recorded() if site.name != plan.name]
            try:
                python = _build(plan, progress, scope) if plan.packages else plan.python
                site = Site(plan.name, python, plan.command, hardware.rocm_version())
                problem = _problem(site, scope)
                sites.record([site, *others])
            finally:
                _sweep()
    except Timeout as error:
        raise StemsepError("Another 'stemsep setup' is running; wait for it to end.") from error
    except OSError as error:
        raise StemsepError(f"Cannot set up in {sites.folder()}: {error.strerror}.") from error
    return Installed(python, problem)


def _plan_for_machine() -> Plan:
    gpu = next(iter(hardware.amd_gpus()), None)
    if gpu is None:
        raise StemsepError(f"There is nothing to set up, as {runtimes.no_gpu()}.")
    rocm = hardware.rocm_version()
    found = f"Found {gpu}, and {f'ROCm {rocm}' if rocm else 'no ROCm'}."
    if rocm is None:
        chosen = wheels.with_rocm_itself(gpu.gfx)
        what = "AMD's ONNX Runtime with ROCm's libraries, which take several GB"
    elif chosen := wheels.for_rocm(rocm, gpu.gfx):
        what = "AMD's ONNX Runtime for it"
    else:
        chosen = next((Wheels(each, ("numpy",)) for each in sites.native_versions()), None)
        what = "a Python for ROCm's own migraphx module, as AMD has no wheel for this release"
    if chosen is None:
        raise StemsepError(
            f"{found} AMD has no runtime for that; name one with --wheel or --python, "
            "or leave this GPU to WebGPU."
        )
    return Plan(f"{found} Install {what}.", "amd", chosen.python, chosen.packages, chosen.indexes)


def _plan_named(named: list[str], python: Path | None) -> Plan:
    filename = unquote(named[0]).rpartition("/")[2]
    stem = filename.partition("-")[0] if filename.endswith(".whl") else filename
    name = re.split(r"[^\w-]", stem)[0].replace("_", "-").lower()
    tag = re.search(r"-cp3(\d+)-cp3", filename)
    version = f"3.{tag[1] if tag else sys.version_info.minor}"
    if name == "onnxruntime-ep-migraphx":  # a guest in the stock ONNX Runtime, which it omits
        extra = ["numpy", "onnxruntime"]
    else:  # AMD's built-in providers need NumPy 1 without saying so, and that ends at Python 3.12
        extra = ["numpy<2" if tag and int(tag[1]) <= 12 else "numpy"]
    arguments = [f"--wheel={each}" for each in named] + [f"--python={python}"] * bool(python)
    return Plan(
        "Install what you named. stemsep cannot vouch for it.",
        name,
        str(python or version),
        (*named, *extra),
        command=shlex.join(["stemsep", "setup", *arguments]),
    )


def _located(wheel: str) -> str:
    """A URL or a requirement stays as it is, and a file gets its full path."""
    if "://" in wheel or not (wheel.lower().endswith(".whl") or "/" in wheel):
        return wheel
    path = Path(wheel).expanduser().absolute()
    if not path.is_file():
        raise UsageError(f"{path} does not exist.")
    return str(path)


def _build(plan: Plan, progress: Callable[[str], None], scope: Scope) -> str:
    home = sites.folder() / f"{ENVIRONMENT}{uuid.uuid4().hex[:12]}"
    python, downloads = str(home / "bin/python"), home.with_suffix(".downloads")
    create = ["venv", "--no-project", "--python", plan.python, str(home)]
    fill = ["pip", "install", "--python", python, "--compile-bytecode", "--only-binary=:all:"]
    if plan.indexes:  # versions with "+rocm" are only on AMD's, and the rest only on PyPI
        fill += [f"--index={each}" for each in plan.indexes]
        fill.append("--index-strategy=unsafe-first-match")
    for arguments in (create, [*fill, "--", *plan.packages]):
        _uv([f"--cache-dir={downloads}", *arguments], progress, scope)
    return python


def _uv(arguments: list[str], progress: Callable[[str], None], scope: Scope) -> None:
    changes = dict.fromkeys(["PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV", "UV_SYSTEM_PYTHON"]) | {
        "UV_PYTHON_INSTALL_DIR": str(sites.folder() / "pythons"),
    }
    said: deque[str] = deque(maxlen=8)
    with subprocess.Popen(
        [find_uv_bin(), "--color=never", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=sites.folder(),
        env=changed_environment(changes),
        text=True,
        errors="replace",
    ) as process:

        def relay() -> None:
            for line in filter(None, map(str.strip, process.stdout or ())):
                said.append(line)
                if not line.startswith("Activate with"):
                    progress(line)

        reader = threading.Thread(target=relay, daemon=True)
        reader.start()
        try:
            while process.poll() is None:
                scope.cancel.wait(TICK)
                raise_if_cancelled(scope.cancel)
        finally:
            process.kill()
            reader.join(1)
    if process.returncode:
        cause = " ".join(said).rpartition("error: ")[2].rstrip(".")
        raise StemsepError(f"The install failed, and nothing was changed: {cause}.")


def _problem(site: Site, scope: Scope) -> str | None:
    """A runtime that lacks a library is kept, since installing that library will cure it."""
    gpu = next((each for each in hardware.amd_gpus() if each.number is not None), None)
    failures = []
    for route in ("migraphx", "rocm", "native"):
        try:
            with suppress(Absent):
                runtimes.probe(replace(site, rocm=None), route, gpu, scope).kill()
                return None
        except Failure as failure:
            failures.append(str(failure))
    if not failures:
        raise StemsepError("That holds no runtime for MIGraphX or ROCm, so nothing was changed.")
    return failures[0]


def _sweep() -> None:
    """Remove the environments that were replaced, and those that were never finished."""
    kept = {Path(site.python).parents[1].name for site in sites.recorded()}
    for path in sites.folder().glob(f"{ENVIRONMENT}*"):
        if path.name not in kept:
            shutil.rmtree(path, ignore_errors=True)
