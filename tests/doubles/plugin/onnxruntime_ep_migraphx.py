"""The plugin for ROCm 10. Its wheels look for ROCm's libraries on the machine that built them."""

import os
import sysconfig
from pathlib import Path

_core = Path(sysconfig.get_path("platlib"), "_rocm_sdk_core/lib")
if _core.exists() and str(_core) not in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
    raise ImportError("libhiprtc.so.7: cannot open shared object file: No such file or directory")


def get_ep_name():
    return "MIGraphXExecutionProvider"


def get_library_path():
    return "libmigraphx-ep.so"
