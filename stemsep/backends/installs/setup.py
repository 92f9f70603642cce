"""Puts a GPU's runtime in a private environment, or records one that the user names."""

import os
import re
import shlex
import shutil
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock, Timeout

from stemsep.backends import hardware
from stemsep.backends.backend import OWN_VERSION, SetupPlan
from stemsep.backends.devices import all_backends
from stemsep.backends.execution.process import Scope
from stemsep.backends.failures import NO_DISK, Absent, Failure, explained, is_transient
from stemsep.backends.installs import environments, inventory
from stemsep.backends.installs.environments import InstallFailed
from stemsep.backends.installs.inventory import RuntimeInstall
from stemsep.errors import Message, Remedy, StemsepError, UsageError
from stemsep.system.paths import expand_home


@dataclass(frozen=True)
class SetupResult:
    install: RuntimeInstall
    compiles: bool  # it is MIGraphX, which compiles each model once
    problem: Failure | None  # why its runtime does not load yet


def plan_setup(
    wheel: Sequence[str] = (), python: Path | None = None, vendor: str | None = None
) -> SetupPlan:
    """Plan a set-up; by default, of the maker's build for the best GPU. Changes nothing."""
    if python is not None:
        python = Path(shutil.which(os.path.expanduser(python)) or python).absolute()  # noqa: PTH111
        if not (python.is_file() and os.access(python, os.X_OK)):
            raise UsageError(f"{python} is not a Python interpreter.")
    if wheel:
        return _plan_named([_located(each) for each in wheel], python)
    if python is not None:
        command = shlex.join(["stemsep", "setup", "--python", str(python)])
        summary = f"Use the runtime that {python} has."
        return SetupPlan(summary, "python", str(python), (), command=command)
    return _plan_for_machine(vendor)


def install(
    plan: SetupPlan,
    progress: Callable[[str], None] = lambda line: None,
    cancel: threading.Event | None = None,
) -> SetupResult:
    """Carry out a plan. Nothing counts until the last step, which replaces one small file."""
    folder = inventory.folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock", blocking=False), Scope(cancel) as scope:
            earlier = inventory.recorded()
            try:
                outcome = _first_that_loads(plan, progress, scope)
                new = outcome.install
                replaced = [each for each in earlier if each.name == new.name]
                if outcome.problem and any(_loads(plan, each, scope) for each in replaced):
                    kept = "The new runtime does not load, so the earlier one stays in use: "
                    raise StemsepError(kept, outcome.problem, ".")
                inventory.record([new, *(each for each in earlier if each not in replaced)])
            finally:
                environments.sweep()
    except Timeout as error:
        raise StemsepError("Another set-up is running; wait for it to end.") from error
    except OSError as error:
        raise StemsepError(f"Cannot set up in {folder}: {error.strerror}.") from error
    return outcome


def vendor_to_set_up() -> str:
    """The maker of the best GPU for which there is a runtime to install, or nothing."""
    try:
        return _plan_for_machine(None).vendor
    except StemsepError:
        return ""


def setup_hint(unless: Collection[str]) -> Message | None:
    """A sentence for a GPU that has a runtime to install, unless its maker is one of these."""
    vendor = vendor_to_set_up()
    if not vendor or vendor in unless:
        return None
    remedy = {"AMD": Remedy.SET_UP_AMD, "NVIDIA": Remedy.SET_UP_NVIDIA}.get(vendor, Remedy.SET_UP)
    return Message(f"For the full speed of your {vendor} GPU, ", remedy)


def _plan_for_machine(vendor: str | None) -> SetupPlan:
    """Plan for the best GPU that has a runtime. If none has, the best one's reason is raised."""
    backends = [kind() for kind in all_backends() if kind.vendor and vendor in (None, kind.vendor)]
    refusals = []
    for gpu, backend in product(hardware.gpus(), backends):
        try:
            fits = gpu.has_compute_driver and gpu.vendor == backend.vendor
            if fits and (found := backend.plan_setup(gpu)):
                return found
        except StemsepError as error:
            refusals.append(error)
    if refusals:
        raise refusals[0]
    if sys.platform != "linux":
        raise StemsepError("There is nothing to set up: this system's GPU works through WebGPU.")
    missing = {each.vendor: each.no_gpu() for each in reversed(backends)}
    reasons = [part for each in reversed(missing.values()) for part in (", and ", each)][1:]
    raise StemsepError("There is nothing to set up, as ", *reasons, ".")


def _plan_named(named: list[str], python: Path | None) -> SetupPlan:
    filename = re.split(r"[/\\]", unquote(named[0]))[-1]
    stem = filename.partition("-")[0] if filename.endswith(".whl") else filename
    name = re.split(r"[^\w-]", stem)[0].replace("_", "-").lower()
    tag = re.search(r"-cp3(\d+)-cp3", filename)
    is_nvidias = name.startswith(inventory.WITH_NVRTC)
    if name == "onnxruntime-ep-migraphx":  # a guest in the stock ONNX Runtime, which it omits
        extra = ["numpy", "onnxruntime"]
    elif is_nvidias:
        extra = [f"{name}[cuda]"] if name == "onnxruntime-gpu" else []  # which brings NVRTC
    else:  # AMD's built-in providers need NumPy 1 without saying so, and that ends at Python 3.12
        extra = ["numpy<2" if tag and int(tag[1]) <= 12 else "numpy"]
    arguments = [f"--wheel={each}" for each in named]
    if python:
        arguments.append(f"--python={python}")
    return SetupPlan(
        "Install what you named. stemsep cannot vouch for it.",
        name,
        str(python or (f"3.{tag[1]}" if tag else OWN_VERSION)),
        (*named, *extra),
        vendor="NVIDIA" if is_nvidias else "AMD",
        command=shlex.join(["stemsep", "setup", *arguments]),
    )


def _located(wheel: str) -> str:
    """A URL or a requirement stays as it is, and a file gets its full path."""
    if "://" in wheel or not (wheel.lower().endswith(".whl") or "/" in wheel):
        return wheel
    path = expand_home(wheel).absolute()
    if not path.is_file():
        raise UsageError(f"{path} does not exist.")
    return str(path)


def _first_that_loads(
    plan: SetupPlan, progress: Callable[[str], None], scope: Scope
) -> SetupResult:
    """Go down the plan's fallbacks. If none loads, give the first that could be installed.

    That one is worth keeping, since installing the library that it lacks will cure it.
    """
    causes: list[str] = []
    unloaded: list[SetupResult] = []
    while True:
        try:
            outcome = _probe(plan, environments.build(plan, progress, scope.cancel), scope)
            if outcome.problem is None:
                return outcome
            unloaded.append(outcome)
            said = Message("That does not load: ", outcome.problem)
            is_hopeless = is_transient(outcome.problem)  # no stack reaches a GPU that is locked
        except InstallFailed as error:
            causes.append(str(error))
            said, is_hopeless = Message("That failed"), bool(re.search(NO_DISK, str(error)))
        if plan.fallback is None or is_hopeless:
            break
        environments.sweep(*(each.install.python for each in unloaded[:1]))
        plan = plan.fallback
        progress(Message(said, f". Trying the next choice: {', '.join(plan.packages)}"))
    if unloaded:
        return unloaded[0]
    raise StemsepError(f"The install failed, and nothing was changed: {'; then '.join(causes)}.")


def _probe(plan: SetupPlan, python: str, scope: Scope) -> SetupResult:
    """Find the back end that loads from a Python; or else the first that it holds."""
    outcomes = []
    for backend in (kind() for kind in all_backends() if plan.vendor in ("", kind.vendor)):
        if backend.name == inventory.CUDA:
            install = RuntimeInstall(inventory.CUDA, python, plan.command)
        else:
            install = RuntimeInstall(plan.name, python, plan.command, hardware.rocm_version())
        try:
            with suppress(Absent):
                backend.probe(install, scope)
                return SetupResult(install, backend.compiles, None)
        except Failure as failure:
            outcomes.append(SetupResult(install, backend.compiles, explained(failure)))
    if not outcomes:
        raise InstallFailed("it holds no runtime for MIGraphX, ROCm or CUDA")
    return outcomes[0]


def _loads(plan: SetupPlan, install: RuntimeInstall, scope: Scope) -> bool:
    try:
        return _probe(plan, install.python, scope).problem is None
    except InstallFailed:
        return False
