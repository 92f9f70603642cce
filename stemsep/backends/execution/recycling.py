"""Large arrays whose memory is used again, since fresh pages cost more than filling them does."""

import math
import weakref
from collections import defaultdict

import numpy as np

from stemsep_models.model import Samples


class RecycledArrays:
    """Keeps as many of each size as were ever in use at once. Threads may share it."""

    def __init__(self) -> None:
        self._spare: dict[int, list[Samples]] = defaultdict(list)

    def empty(self, shape: tuple[int, ...]) -> Samples:
        """An array whose memory comes back here once it and all its views are gone."""
        spare = self._spare[size := math.prod(shape)]
        try:
            memory = spare.pop()
        except IndexError:
            memory = np.empty(size, np.float32)
        # Views of an array over a foreign buffer refer to that array, and not to the buffer.
        array = np.frombuffer(memory.data, np.float32)
        weakref.finalize(array, spare.append, memory)
        return array.reshape(shape)
