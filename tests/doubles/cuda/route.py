"""CUDA's route on a made-up machine. It finds its compiler, plans, and keeps its programs.

Graphs run on the CPU in place of the kernels, which have tests of their own.
"""

from stemsep.backends.cuda import route
from stemsep.kernels.cuda.nvrtc import find_nvrtc
from tests.doubles import gpu as card


class Driver:
    capability = 89

    def __init__(self):
        card.happen("init", "cuda")

    def enter(self):
        pass

    def module(self, machine_code):
        pass

    def pin(self, array):
        card.happen("pin", "cuda")


class Nvrtc:
    """Its library holds nothing but its version."""

    def __init__(self, library):
        self.version = library.read_text()

    def compile(self, sources, capability):
        card.happen("compile", "cuda")
        return [source.encode() for source in sources]


def find_made_up(python):
    library = find_nvrtc(python)
    return library if library and library.stat().st_size < 10 else None


class Kernels(route.Kernels):
    def load(self, path, settings):
        super().load(path, settings)
        return card.on_the_cpu("cuda", path)


route.Driver, route.Nvrtc, route.find_nvrtc = Driver, Nvrtc, find_made_up
route.Program = lambda driver, compiled: None
