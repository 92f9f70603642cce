"""Products with a weight in fp16, on the tensor cores. `product.cu` is the kernel."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stemsep.kernels.cuda.chunks import fetcher
from stemsep.kernels.cuda.source import constants, read
from stemsep.kernels.shader import Buffer, Kernel, Limits, Shader, vectors
from stemsep.kernels.templates import product as plain
from stemsep.kernels.templates.product import Problem
from stemsep.kernels.values import Constant, unaliased

BLOCK = 16  # the side of the matrices that a warp multiplies
MOST_STAGES = 3
REREADING = 64  # the left operand once more takes about as long as so many columns


@dataclass(frozen=True)
class Tile:
    down: int  # warps
    across: int
    rows_each: int  # blocks of one warp
    blocks_each: int  # across, of all twins together
    depth: int = 32  # of a slab

    @property
    def height(self) -> int:
        return BLOCK * self.down * self.rows_each

    @property
    def width(self) -> int:
        return BLOCK * self.across * self.blocks_each

    def counts(self, problem: Problem) -> tuple[int, int, int]:
        """Tiles down and across the result, and steps along the depth."""
        return (
            math.ceil(problem.rows / self.height),
            math.ceil(problem.columns * problem.twins / self.width),
            math.ceil(problem.depth / self.depth),
        )


TILES = [
    Tile(2, 2, 2, 4),
    Tile(4, 1, 2, 6),
    Tile(4, 1, 2, 4),
    Tile(4, 1, 2, 3),
    Tile(4, 1, 1, 2),
    Tile(4, 1, 1, 1),
]


def choose_tile(problem: Problem) -> Tile:
    """A tile's width is all that matters much: a wide one wastes columns, or saves rereading."""
    tiles = (replace(tile, depth=BLOCK) if problem.depth <= BLOCK else tile for tile in TILES)
    fitting = (tile for tile in tiles if tile.blocks_each % problem.twins == 0)
    return min(fitting, key=lambda tile: tile.counts(problem)[1] * (tile.width + REREADING))


def product(shader: Shader, limits: Limits) -> Kernel:
    left, twins = shader.anchors[0].sources[0], len(shader.anchors)
    rights = [unaliased(anchor.sources[1]) for anchor in shader.anchors]
    weights = [each.array for each in rights if isinstance(each, Constant) and each.half]
    if not left.half or len(weights) < twins:
        return plain.product(shader, limits)
    problem = plain.problem_of(shader)
    tile = choose_tile(problem)
    tiles_down, tiles_across, steps = tile.counts(problem)

    fetcher(shader, "left", left, steps * tile.depth)
    packed = _packed(weights, problem, tile)
    name = shader.bind(Buffer(packed.size, True, packed))
    shader.define("packed_right()", f"return reinterpret_cast<const vec4u *>({name});")
    shader.finisher((problem.batch, problem.rows, problem.columns))
    shader.define(
        "finish_twins(batch: i32, row: i32, vector: i32, first: vec4f, last: vec4f)",
        f"finish(batch, row, vector, first{', last' * (twins - 1)});",
    )
    threads = 32 * tile.down * tile.across
    shape = constants(
        THREADS=threads,
        ROWS=problem.rows,
        VECTORS=vectors(problem.columns),
        TWINS=twins,
        DOWN=tile.down,
        ACROSS=tile.across,
        ROWS_EACH=tile.rows_each,
        COLUMNS_EACH=tile.blocks_each // twins,
        DEPTH=tile.depth,
        TILES_DOWN=tiles_down,
        TILES_ACROSS=tiles_across,
        STEPS=steps,
        STAGES=min(MOST_STAGES, steps),
    )
    return shader.kernel(
        f"tensor-{problem.label}",
        read("product.cu"),
        threads=threads,
        groups=problem.batch * tiles_down * tiles_across,
        shared=shape,
        operations=problem.operations,
    )


def _packed(
    weights: list[NDArray[np.float16]], problem: Problem, tile: Tile
) -> NDArray[np.float16]:
    """The weights in the order in which the lanes want them, slab by slab.

    Columns are shuffled within a block, so that each lane's four sums are neighbours.
    """
    _, tiles_across, steps = tile.counts(problem)
    depth, columns = steps * tile.depth, tiles_across * tile.width // problem.twins
    padded = np.zeros((problem.twins, problem.batch, depth, columns), np.float16)
    for twin, weight in enumerate(weights):
        shape = problem.batch, problem.depth, problem.columns
        padded[twin, :, : problem.depth, : problem.columns] = weight.reshape(shape)
    # A block's lines are [register, lane, half], and its columns [lane, matrix, lane].
    parts = padded.reshape(*padded.shape[:2], depth // BLOCK, 2, 4, 2, tiles_across, -1, 4, 2, 2)
    return np.ascontiguousarray(parts.transpose(1, 6, 2, 7, 0, 8, 10, 4, 9, 3, 5))
