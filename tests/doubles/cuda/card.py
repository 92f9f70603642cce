"""An NVIDIA card on the CPU: the driver's library, and g++ in place of NVRTC."""

import re
import subprocess
import uuid
from pathlib import Path

from stemsep.kernels.cuda.source import HEADERS, read

HERE = Path(__file__).parent
FLAGS = "-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-gnu-unique", "-w"


def build(text, source, result, *flags):
    source.write_text(text)
    subprocess.run(["g++", *FLAGS, *flags, source, "-o", result], check=True)
    return result


class Card:
    def __init__(self, folder):
        self._folder = folder
        self.driver = build(
            (HERE / "driver.cpp").read_text(), folder / "driver.cpp", folder / "libcuda.so.1"
        )
        self._headers = "\n".join(map(read, HEADERS))
        own = self._headers.replace(read("ptx.cuh"), (HERE / "card.h").read_text())
        # Compiled once, since the standard library's headers take longer than a kernel.
        build((HERE / "builtins.h").read_text() + own, folder / "all.h", folder / "all.h.gch")

    def compile(self, modules):
        return [self._compile(each.removeprefix(self._headers)) for each in modules]

    def _compile(self, module):
        launchers = [
            f'extern "C" Function launch_{name} = function_of<of_{name}::{name}>;'
            for name in re.findall(r"namespace of_(\w+)", module)
        ]
        path, text = self._folder / f"{uuid.uuid4().hex}.so", "\n".join([module, *launchers])
        build(text, path.with_suffix(".cpp"), path, "-include", self._folder / "all.h")
        return bytes(path)
