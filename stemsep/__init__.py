"""Split music into drums, bass, other and vocals. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from stemsep.errors import Cancelled, StemsepError
from stemsep.progress import Progress
from stemsep.settings.options import Output, Runtime, Separation

if TYPE_CHECKING:
    from stemsep.jobs.job import Result
    from stemsep.separator import Separator

__all__ = [
    "Cancelled",
    "Output",
    "Progress",
    "Result",
    "Runtime",
    "Separation",
    "Separator",
    "StemsepError",
]


def __getattr__(name: str) -> object:
    # These bring in NumPy, which `stemsep --help` must not wait for.
    if name in ("Result", "Separator"):
        return getattr(import_module("stemsep.separator"), name)
    raise AttributeError(f"module 'stemsep' has no attribute {name!r}")
