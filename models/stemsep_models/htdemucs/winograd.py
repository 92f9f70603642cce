"""Convolutions with fewer multiplications, for the CPU, whose products already run near its peak.

Winograd's method reads a tile of the input and the kernel as polynomials, multiplies their values
at a few points, and gets a tile of the output from the products. A convolution with a stride is
one without it, whose channels are those of several neighbouring places.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stemsep_models.htdemucs.layouts import ROW, TIME, Window
from stemsep_models.htdemucs.transformer import Layer
from stemsep_models.weights import Tensor
from stemsep_models.writer import GraphWriter

POINTS = np.array([0, 1, -1, 2, -0.5])  # and infinity; these round less than the usual 2 and -2
STRIP = 2**19  # values that are worked on at once, so that they stay in the cache
LEAST_TILES = 160  # in a strip, since each strip reads and packs all the weights


@dataclass(frozen=True)
class Tiling:
    """The tiles along one axis of a window."""

    window: Window
    axis: int

    @property
    def taps(self) -> int:
        return self.window.kernel[self.axis] // self.window.strides[self.axis]

    @property
    def outputs(self) -> int:
        window, axis = self.window, self.axis
        padded = window.before[axis] + window.size[axis] + window.after[axis]
        return padded // window.strides[axis] - self.taps + 1

    @property
    def tile(self) -> int:
        """How many outputs one has: as many as the points allow, unless fewer waste less."""
        sizes = range(1, len(POINTS) + 3 - self.taps)
        return min(sizes, key=lambda size: math.ceil(self.outputs / size) * (size + self.taps - 1))

    def matrices(self) -> tuple[Tensor, Tensor, Tensor]:
        """For a tile of the input, for a kernel, and for their products."""
        points = self.tile + self.taps - 1

        def at_points(terms: int) -> Tensor:
            finite = np.vander(POINTS[: points - 1], terms, increasing=True)
            return np.vstack([finite, np.eye(terms)[-1]])

        interpolation = np.asarray(np.linalg.inv(at_points(points)), np.float64)
        return interpolation.T, at_points(self.taps), at_points(self.tile).T

    def reads(self) -> Tensor:
        """[place in a tile, tile, phase of the stride]: where that is in the input."""
        stride = self.window.strides[self.axis]
        firsts = np.arange(0, self.outputs, self.tile)
        steps = np.arange(self.tile + self.taps - 1)[:, None] + firsts
        phases = np.arange(stride) - self.window.before[self.axis]
        return np.add.outer(steps * stride, phases)


def convolve(
    g: GraphWriter, x: str, window: Window, layers: Sequence[Layer], finish: Callable[..., str]
) -> tuple[str, Tensor]:
    """Convolve [1, place, channel] with each layer, and let `finish` make one value of the results.

    Its places are out of order. With it comes [row, time], which says where each one is.
    """
    rows, time = Tiling(window, ROW), Tiling(window, TIME)
    from_input, from_kernel, to_output = zip(rows.matrices(), time.matrices(), strict=True)
    kernels = [_kernels(weight, window, from_kernel) for weight, _ in layers]
    points, inputs, outputs = kernels[0].shape
    strips = _strips(_reads(rows, time), max(LEAST_TILES, STRIP // (points * max(inputs, outputs))))

    def strip(places: str) -> str:
        tiles = _transform(g, from_input, g.op("Gather", with_zeros, places, axis=1))
        tiles, results = g.reshape(tiles, points, -1, inputs), []
        for kernel, (_, bias) in zip(kernels, layers, strict=True):
            result = _transform(g, to_output, g.op("MatMul", tiles, kernel))
            results.append(g.op("Add", g.reshape(result, -1, outputs), bias))
        return finish(*results)

    with_zeros = g.op("Concat", x, np.zeros((1, 1, inputs // math.prod(window.strides))), axis=1)
    return g.scan(strip, g.constant(strips, np.int32)), _writes(rows, time, strips.shape[2])


def _transform(g: GraphWriter, matrices: Sequence[Tensor], tiles: str) -> str:
    """Multiply each of the first axes by its matrix."""
    before = 1
    for matrix in matrices:
        if matrix.size > 1:
            tiles = g.op("MatMul", matrix, g.reshape(tiles, before, matrix.shape[1], -1))
        before *= len(matrix)
    return tiles


def _strips(reads: Tensor, tiles: int) -> Tensor:
    """Equal strips of about so many tiles. Nothing uses the tiles that fill the last one."""
    count = max(1, round(reads.shape[1] / tiles))
    reads = np.pad(reads, [(0, 0), (0, -reads.shape[1] % count), (0, 0)])
    return np.stack(np.split(reads, count, axis=1))


def _kernels(weight: Tensor, window: Window, from_kernel: Sequence[Tensor]) -> Tensor:
    """[point, phase and channel, output]."""
    (outputs, inputs, rows, _), (down, along) = weight.shape, window.strides
    taps = weight.reshape(outputs, inputs, rows // down, down, -1, along)
    taps = taps.transpose(2, 4, 3, 5, 1, 0).reshape(-1, down * along * inputs, outputs)
    return np.tensordot(np.kron(*from_kernel), taps, 1)


def _reads(rows: Tiling, time: Tiling) -> Tensor:
    """[place in a tile, tile, phase]: where that is in the input, or the zeros after its end."""
    row = rows.reads()[:, None, :, None, :, None]
    step = time.reads()[None, :, None, :, None, :]
    height, width = rows.window.size
    is_inside = (row >= 0) & (row < height) & (step >= 0) & (step < width)
    places = np.where(is_inside, row * width + step, height * width)
    return places.reshape(math.prod(places.shape[:2]), -1, math.prod(places.shape[4:]))


def _writes(rows: Tiling, time: Tiling, tiles: int) -> Tensor:
    """[row, time]: where that is in the strips, each of which is [place in a tile, tile]."""
    down, row = np.divmod(np.arange(rows.outputs)[:, None], rows.tile)
    along, step = np.divmod(np.arange(time.outputs), time.tile)
    strip, tile = np.divmod(down * math.ceil(time.outputs / time.tile) + along, tiles)
    places: Tensor = ((strip * rows.tile + row) * time.tile + step) * tiles + tile
    return places
