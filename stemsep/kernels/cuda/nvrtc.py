"""NVIDIA's compiler library, NVRTC."""

import ctypes
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import partial
from pathlib import Path

OPTIONS = "--std=c++17", "--use_fast_math"  # which is as exact as WGSL promises to be

NAME = "nvrtc64_1?0_0.dll" if sys.platform == "win32" else "libnvrtc.so.1?"


def find_nvrtc(python: str) -> Path | None:
    """The library among a Python's packages, or else in its conda environment or a CUDA Toolkit."""
    script = "import sys; print(sys.prefix, *filter(None, sys.path), sep='\\n')"
    listed = subprocess.check_output([python, "-EXutf8", "-c", script], encoding="utf-8")
    prefix, *packages = map(Path, listed.splitlines())
    toolkit = Path(os.environ.get("CUDA_PATH") or "/usr/local/cuda")
    places = [(each, "nvidia/**") for each in packages]
    places += [(each, below) for each in (prefix, toolkit) for below in ("lib*", "bin/**")]
    found = (max(folder.glob(f"{below}/{NAME}"), default=None) for folder, below in places)
    return next(filter(None, found), None)


class Nvrtc:
    def __init__(self, library: Path) -> None:
        # It loads this part of itself by name, which finds no folder of a Python package.
        for part in library.parent.glob("*nvrtc-builtins*"):
            if part.is_file() and ".alt." not in part.name and part.suffix not in (".a", ".lib"):
                ctypes.CDLL(str(part))
        self._library = ctypes.CDLL(str(library))
        self._library.nvrtcGetErrorString.restype = c_char_p

    @property
    def version(self) -> str:
        self._call("nvrtcVersion", byref(major := c_int()), byref(minor := c_int()))
        return f"{major.value}.{minor.value}"

    def compile(self, sources: Sequence[str], capability: int) -> list[bytes]:
        """Machine code for the cards of one compute capability, such as 89."""
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(partial(self._compile, capability=capability), sources))

    def _compile(self, source: str, capability: int) -> bytes:
        options = [each.encode() for each in (*OPTIONS, f"--gpu-architecture=sm_{capability}")]
        program = c_void_p()
        self._call("nvrtcCreateProgram", byref(program), source.encode(), None, 0, None, None)
        try:
            listed = (c_char_p * len(options))(*options)
            if self._library.nvrtcCompileProgram(program, len(options), listed):
                raise RuntimeError(self._result(program, "ProgramLog").decode().strip("\0\n"))
            return self._result(program, "CUBIN")
        finally:
            self._call("nvrtcDestroyProgram", byref(program))

    def _result(self, program: c_void_p, name: str) -> bytes:
        self._call(f"nvrtcGet{name}Size", program, byref(size := c_size_t()))
        self._call(f"nvrtcGet{name}", program, result := ctypes.create_string_buffer(size.value))
        return result.raw

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, name)(*arguments):
            raise RuntimeError(f"{name} failed: {self._library.nvrtcGetErrorString(code).decode()}")
