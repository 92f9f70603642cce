"""How long a worker may take. Each limit has an environment variable."""

import os

from stemsep.errors import UsageError


def segment_seconds(on_gpu: bool) -> float:
    return _setting("STEMSEP_SEGMENT_TIMEOUT", 60 if on_gpu else 600)


def load_seconds() -> float:
    """Covers a first segment too, during which a GPU builds and picks its kernels."""
    return _setting("STEMSEP_LOAD_TIMEOUT", 600)


def _setting(variable: str, default: float) -> float:
    text = os.environ.get(variable)
    try:
        value = float(text) if text else default
    except ValueError:
        value = 0
    if not value > 0:
        raise UsageError(f"{variable} must be a number above 0, not {text!r}.")
    return value
