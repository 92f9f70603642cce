"""Run as `python <this folder>`, by an interpreter in which stemsep need not be installed."""

import importlib.util
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).parent
    del sys.path[0]
    spec = importlib.util.spec_from_file_location("stemsep_worker", folder / "__init__.py")
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("stemsep_worker.serve").main()
