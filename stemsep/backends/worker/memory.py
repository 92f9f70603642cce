"""Memory that stemsep and a worker both map, so that no array crosses a pipe."""

import math
import mmap
import os
import sys
import tempfile
import uuid
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.float32]]
Address = int | str  # an inherited file descriptor, or on Windows the mapping's name
Layout = Mapping[str, tuple[int, Sequence[int]]]  # name: (byte offset in a slot, shape)


def create(size: int) -> Address:
    """Has no name in any folder, so nothing is left when its users are killed."""
    if sys.platform == "win32":
        return f"stemsep-{uuid.uuid4().hex}"
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("stemsep")
    else:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
    os.ftruncate(descriptor, size)
    return descriptor


def attach(address: Address, size: int) -> mmap.mmap:
    if sys.platform == "win32":
        return mmap.mmap(-1, size, tagname=str(address))
    return mmap.mmap(int(address), size)


def arrays(memory: mmap.mmap, slot: int, layout: Layout) -> Arrays:
    """Views of the slot that begins at byte `slot`."""
    return {
        name: np.frombuffer(memory, np.float32, math.prod(shape), slot + offset).reshape(shape)
        for name, (offset, shape) in layout.items()
    }
