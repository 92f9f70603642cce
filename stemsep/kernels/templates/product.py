"""The kernel for matrix products, and so for convolutions, whose left operand is a view.

A workgroup makes one tile of the result. It steps along the depth, with a slab of each operand in
shared memory and the sums in registers. Twin products share the left slab.
"""

import itertools
import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from stemsep.kernels.shader import Kernel, Limits, Shader, lines, vectors
from stemsep.kernels.templates.staging import PROCESSORS, Staging, each_lane, thread_grid
from stemsep.kernels.values import pad

MOST_SUMS = 16  # vectors in one thread


class Problem(NamedTuple):
    batch: int
    rows: int
    depth: int
    columns: int
    twins: int
    is_stored: bool  # the left operand, which a convolution's is not

    @property
    def label(self) -> str:
        return f"product {self.batch}x{self.rows}x{self.depth}x{self.columns * self.twins}"

    @property
    def operations(self) -> int:
        return 2 * self.batch * self.rows * self.depth * self.columns * self.twins


def problem_of(shader: Shader) -> Problem:
    left, anchors = shader.anchors[0].sources[0], shader.anchors
    batch, rows, depth = left.shape
    return Problem(batch, rows, depth, anchors[0].shape[2], len(anchors), shader.is_stored(left))


@dataclass(frozen=True)
class Tile:
    down: int  # threads
    across: int
    rows_each: int  # of one thread
    vectors_each: int
    depth: int = 16  # of a slab

    @property
    def threads(self) -> int:
        return self.down * self.across

    @property
    def height(self) -> int:
        return self.down * self.rows_each

    @property
    def width(self) -> int:
        """In vectors."""
        return self.across * self.vectors_each

    @property
    def quad_stride(self) -> int:
        """Four lines of the left slab, padded so that the threads that fill it hit other banks."""
        return 4 * self.height + 4 * math.ceil(32 / self.depth)

    def shared_bytes(self, twins: int) -> int:
        return self.depth * (self.quad_stride + 16 * twins * self.width)

    def counts(self, problem: Problem) -> tuple[int, int, int]:
        """Tiles down and across the result, and steps along the depth."""
        return (
            math.ceil(problem.rows / self.height),
            math.ceil(vectors(problem.columns) / self.width),
            math.ceil(problem.depth / self.depth),
        )

    def row(self, number: int) -> str:
        """WGSL for one of a thread's rows. They lie in fours, each of which is one read."""
        together = min(self.rows_each, 4)
        return f"(y + {number // together * self.down}) * {together} + {number % together}"


TILES = [
    Tile(16, 8, 8, 2),
    Tile(8, 16, 8, 2),
    Tile(16, 8, 8, 1),
    Tile(8, 16, 8, 1),
    Tile(16, 8, 4, 3),
    Tile(8, 16, 4, 1),
    Tile(32, 4, 4, 1),
    Tile(32, 4, 1, 1, 32),
    Tile(64, 2, 2, 1),
]


def choose_tile(problem: Problem, limits: Limits) -> Tile:
    tiles = (replace(tile, depth=min(tile.depth, 4 * vectors(problem.depth))) for tile in TILES)
    fitting = (tile for tile in tiles if _fits(problem, tile, limits))
    return min(fitting, key=lambda tile: _cycles(problem, tile))


def _fits(problem: Problem, tile: Tile, limits: Limits) -> bool:
    """In shared memory, and in the 128 registers that some Radeon drivers give a thread."""
    sums = tile.rows_each * tile.vectors_each * problem.twins
    # Working the left operand out takes registers for each row that the thread fetches.
    most = MOST_SUMS if problem.is_stored or tile.height < tile.threads else MOST_SUMS // 2
    return sums <= most and tile.shared_bytes(problem.twins) <= limits.shared_bytes


def _cycles(problem: Problem, tile: Tile) -> float:
    """An estimate, whose factors were fitted to the times of the models' own products."""
    down, across, steps = tile.counts(problem)
    sums = tile.rows_each * tile.vectors_each * problem.twins
    reads = math.ceil(tile.rows_each / 4) + tile.vectors_each * problem.twins
    fetches = tile.shared_bytes(problem.twins) / 16 / tile.threads
    step = tile.depth * (4 * sums + 4 * reads) + 15 * fetches + 50
    rounds = math.ceil(problem.batch * down * across / PROCESSORS)
    return rounds * (steps * step + 80 * sums + 200) + steps * (step / 2 + 100)


def product(shader: Shader, limits: Limits) -> Kernel:
    left, problem = shader.anchors[0].sources[0], problem_of(shader)
    batch, rows, depth, columns, *_ = problem
    tile, twins = choose_tile(problem, limits), range(problem.twins)
    tiles_down, tiles_across, steps = tile.counts(problem)

    spare = steps * tile.depth - depth
    shader.loader("load_left", pad(left, 2, 0, spare))
    for twin in twins:
        shader.loader(f"load_right{twin}", pad(shader.anchors[twin].sources[1], 1, 0, spare))
    shader.finisher((batch, rows, columns))

    declare, fetch, put = _slabs(problem, tile)
    shared = [f"var<workgroup> left: array<f32, {tile.depth // 4 * tile.quad_stride}>;"]
    shared += [f"var<workgroup> right{n}: array<vec4f, {tile.depth * tile.width}>;" for n in twins]
    sums = itertools.product(range(tile.rows_each), twins, range(tile.vectors_each))
    body = f"""
let batch = i32(group / {tiles_down * tiles_across}u);
let top = i32(group / {tiles_across}u % {tiles_down}u) * {tile.height};
let side = i32(group % {tiles_across}u) * {tile.width};
{thread_grid(tile.across)}
{lines(f"var sum{i}_{twin}_{j} = vec4f();" for i, twin, j in sums)}
{declare}
{{ let step = 0; {fetch} }}
for (var done = 0; done < {steps}; done++) {{
  {put}
  {f"{{ let step = min(done + 1, {steps - 1}); {fetch} }}" if steps > 1 else ""}
  workgroupBarrier();
  {lines(_multiply(problem, tile, line) for line in range(tile.depth))}
  workgroupBarrier();
}}
{_finish(problem, tile)}"""
    return shader.kernel(
        problem.label,
        body,
        threads=tile.threads,
        groups=batch * tiles_down * tiles_across,
        shared=lines(shared),
        operations=problem.operations,
    )


def _slabs(problem: Problem, tile: Tile) -> tuple[str, str, str]:
    """WGSL that declares their registers, fetches them for a `step`, and puts them in place.

    Rows and columns past the edge repeat the last, and their sums are dropped.
    """
    quads = tile.depth // 4
    left = Staging("left", tile.threads, tile.height, quads)
    row, quad = f"min(top + {{line}}, {problem.rows - 1})", f"step * {quads} + {{vector}}"
    place = f"{{vector}} * {tile.quad_stride} + # * {tile.height} + {{line}}"
    declare = left.declare()
    fetch = left.each(f"{{register}} = load_left(batch, {row}, {quad});")
    put = left.each(each_lane(f"left[{place}] = {{register}}[#];"))

    line = f"step * {tile.depth} + {{line}}"
    column = f"min(side + {{vector}}, {vectors(problem.columns) - 1})"
    for twin in range(problem.twins):
        right = Staging(f"right{twin}", tile.threads, tile.depth, tile.width)
        declare += right.declare()
        fetch += right.each(f"{{register}} = load_right{twin}(batch, {line}, {column});")
        put += right.each(f"right{twin}[{{line}} * {tile.width} + {{vector}}] = {{register}};")
    return declare, fetch, put


def _multiply(problem: Problem, tile: Tile, line: int) -> str:
    """One line of each slab. Row by row is a tenth quicker than column by column on NVIDIA."""
    rows, start = range(tile.rows_each), line // 4 * tile.quad_stride + line % 4 * tile.height
    columns = list(itertools.product(range(problem.twins), range(tile.vectors_each)))
    code = [f"let a{i} = left[{start} + {tile.row(i)}];" for i in rows]
    for twin, j in columns:
        code.append(f"let b{twin}_{j} = right{twin}[{line * tile.width + j * tile.across} + x];")
    for i, (twin, j) in itertools.product(rows, columns):
        code.append(f"sum{i}_{twin}_{j} = fma(vec4f(a{i}), b{twin}_{j}, sum{i}_{twin}_{j});")
    return f"{{\n{lines(code)}\n}}"


def _finish(problem: Problem, tile: Tile) -> str:
    code, width = [], vectors(problem.columns)
    for i, j in itertools.product(range(tile.rows_each), range(tile.vectors_each)):
        row, column = f"top + {tile.row(i)}", f"side + x + {j * tile.across}"
        inside = [f"({row} < {problem.rows})"] if problem.rows % tile.height else []
        inside += [f"({column} < {width})"] if width % tile.width else []
        sums = ", ".join(f"sum{i}_{twin}_{j}" for twin in range(problem.twins))
        call = f"finish(batch, {row}, {column}, {sums});"
        code.append(f"if ({' & '.join(inside)}) {{ {call} }}" if inside else call)
    return lines(code)
