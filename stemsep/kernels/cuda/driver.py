"""The few calls of NVIDIA's driver that running a plan takes."""

import ctypes
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import partial
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
CAPABILITY = 75, 76  # the numbers of the attributes for its two digits
BLOCKING_SYNC = 4  # a waiting thread sleeps, and leaves its core to the encoders
NON_BLOCKING = 1

Result = TypeVar("Result", c_int, c_uint64, c_void_p)


class Launch(NamedTuple):
    function: c_void_p
    groups: int
    threads: int
    buffers: Sequence[int]  # addresses on the card


class _KernelNode(ctypes.Structure):
    _fields_ = (
        ("function", c_void_p),
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_uint),
        ("parameters", ctypes.POINTER(c_void_p)),
        ("extra", c_void_p),
    )


class Driver:
    """The first card that CUDA shows. What it makes lasts as long as the process."""

    def __init__(self, library: str = LIBRARY) -> None:
        self._library = ctypes.CDLL(library)
        self._call("cuInit", 0)
        device = self._get(c_int, "cuDeviceGet", 0)
        major, minor = (self._get(c_int, "cuDeviceGetAttribute", x, device) for x in CAPABILITY)
        self.capability = 10 * major.value + minor.value
        self._call("cuDevicePrimaryCtxSetFlags_v2", device, BLOCKING_SYNC)
        # Waking the card takes a while, in which the caller can read its program.
        retain = partial(self._get, c_void_p, "cuDevicePrimaryCtxRetain", device)
        self._context = ThreadPoolExecutor(1).submit(retain)

    def enter(self) -> None:
        """Each thread calls this before it uses the card."""
        self._call("cuCtxSetCurrent", self._context.result())

    def allocate(self, size: int) -> int:
        return self._get(c_uint64, "cuMemAlloc_v2", c_size_t(size)).value

    def pin(self, array: NDArray[Any]) -> None:
        self._call("cuMemHostRegister_v2", *_place(array), 0)

    def module(self, machine_code: bytes) -> c_void_p:
        return self._get(c_void_p, "cuModuleLoadData", machine_code)

    def function(self, module: c_void_p, name: str) -> c_void_p:
        return self._get(c_void_p, "cuModuleGetFunction", module, name.encode())

    def stream(self) -> c_void_p:
        return self._get(c_void_p, "cuStreamCreate", NON_BLOCKING)

    def graph(self, launches: Iterable[Launch]) -> c_void_p:
        """Kernels that run one after the other, and start with a single call."""
        graph, last = self._get(c_void_p, "cuGraphCreate", 0), None
        for function, groups, threads, buffers in launches:
            addresses = [c_uint64(each) for each in buffers]
            parameters = (c_void_p * len(buffers))(*map(ctypes.addressof, addresses))
            node = _KernelNode(function, (groups, 1, 1), (threads, 1, 1), 0, parameters)
            after = (byref(last), c_size_t(1)) if last else (None, c_size_t(0))
            last = self._get(c_void_p, "cuGraphAddKernelNode", graph, *after, byref(node))
        return self._get(c_void_p, "cuGraphInstantiateWithFlags", graph, c_uint64(0))

    def upload(self, array: NDArray[Any], address: int, stream: c_void_p) -> None:
        self._call("cuMemcpyHtoDAsync_v2", c_uint64(address), *_place(array), stream)

    def launch(self, graph: c_void_p, stream: c_void_p) -> None:
        self._call("cuGraphLaunch", graph, stream)

    def download(self, address: int, array: NDArray[Any], stream: c_void_p) -> None:
        host, size = _place(array)
        self._call("cuMemcpyDtoHAsync_v2", host, c_uint64(address), size, stream)

    def wait(self, stream: c_void_p) -> None:
        self._call("cuStreamSynchronize", stream)

    def _get(self, kind: type[Result], name: str, *arguments: object) -> Result:
        """For the calls that put their result in their first argument."""
        self._call(name, byref(result := kind()), *arguments)
        return result

    def _call(self, name: str, *arguments: object) -> None:
        if code := getattr(self._library, name)(*arguments):
            self._library.cuGetErrorName(code, byref(error := c_char_p()))
            raise RuntimeError(f"{name} failed: {error.value.decode() if error.value else code}")


def _place(array: NDArray[Any]) -> tuple[c_void_p, c_size_t]:
    assert array.flags.c_contiguous
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes)
