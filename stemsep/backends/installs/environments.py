"""Makes and removes the private Python environments, with uv."""

import shutil
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable
from pathlib import Path

from stemsep.backends.backend import SetupPlan
from stemsep.backends.installs import inventory
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.system.files import named_like
from stemsep.system.locks import POLL
from stemsep.system.processes import changed_environment


class InstallFailed(StemsepError):
    """An environment could not be made. The text is uv's reason, as a clause."""


def build(plan: SetupPlan, progress: Callable[[str], None], cancel: threading.Event) -> str:
    """The interpreter of a new environment that holds the plan's packages, if it has any."""
    if not plan.packages:
        return plan.python
    home = inventory.folder() / f"env-{uuid.uuid4().hex[:12]}"
    python = str(home / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python"))
    create = ["venv", "--no-project", "--python", plan.python, str(home)]
    fill = ["pip", "install", "--python", python, "--compile-bytecode", "--only-binary=:all:"]
    fill.append("--no-binary=rocm")  # AMD publishes it only as source, which needs no compiler
    if plan.indexes:  # versions with "+rocm" are only on AMD's, and the rest only on PyPI
        fill += [f"--index={each}" for each in plan.indexes]
        fill.append("--index-strategy=unsafe-first-match")
    for arguments in (create, [*fill, "--", *plan.packages]):
        _uv([f"--cache-dir={home.with_suffix('.downloads')}", *arguments], progress, cancel)
    return python


def sweep(*spared: str) -> None:
    """Remove the environments that are not recorded, but for those of the `spared` Pythons."""
    pythons = [*spared, *(install.python for install in inventory.recorded())]
    kept = {Path(python).parent.parent.name for python in pythons}
    for path in named_like(inventory.folder(), r"env-[0-9a-f]{12}(\.downloads)?"):
        if path.name not in kept:
            shutil.rmtree(path, ignore_errors=True)


def _uv(arguments: list[str], progress: Callable[[str], None], cancel: threading.Event) -> None:
    from uv import find_uv_bin  # a separation need not wait for it

    changes = dict.fromkeys(["PYTHONHOME", "PYTHONPATH", "VIRTUAL_ENV", "UV_SYSTEM_PYTHON"]) | {
        "UV_PYTHON_INSTALL_DIR": str(inventory.folder() / "pythons"),
    }
    said: deque[str] = deque(maxlen=8)
    with subprocess.Popen(
        [find_uv_bin(), "--color=never", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=inventory.folder(),
        env=changed_environment(changes),
        encoding="utf-8",
        errors="replace",
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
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
                cancel.wait(POLL)
                raise_if_cancelled(cancel)
        finally:
            process.kill()
            reader.join(1)
    if process.returncode:
        raise InstallFailed(" ".join(said).rpartition("error: ")[2].rstrip("."))
