"""Brings an operand into shared memory for the tensor cores, in chunks of eight fp16 values."""

from stemsep.kernels.indices import LANE, Index, Position
from stemsep.kernels.shader import Buffer, Shader, parameters_for
from stemsep.kernels.values import Alias, Join, Value, View, pad

CHUNK = 8
EACH_IN_CHUNK = Index.below(CHUNK, LANE.text)


def fetcher(shader: Shader, name: str, value: Value, length: int) -> None:
    """Define `fetch_{name}(to, coordinates)`, whose last counts chunks. Zeros fill up `length`.

    Chunks that lie whole in a buffer are copied in the background. Any others are worked out.
    """
    value = pad(value, len(value.shape) - 1, 0, length - value.shape[-1])
    *outer, last = (f"at{axis}" for axis in range(len(value.shape)))
    chunk = Index.below(length // CHUNK, last) * CHUNK + EACH_IN_CHUNK
    at = Position((*map(Index.below, value.shape, outer), chunk), value.shape)
    if found := _locate(shader, value, at, ()):
        buffer, number, margins = found
        is_there = " & ".join(f"({each} >= 0)" for each in margins) or "true"
        body = f"""const bool is_there = {is_there};
copy_chunk(to, {shader.bind(buffer)} + 2 * (is_there ? {number} : 0), is_there);"""
    else:
        shader.loader(f"load_{name}", value)
        halves = (f"load_{name}({', '.join(outer)}, 2 * {last} + {half})" for half in (0, 1))
        body = f"*to = chunk_of({', '.join(halves)});"
    shader.define(f"fetch_{name}(to: vec4u *, {parameters_for(value.shape)})", body)


def _locate(
    shader: Shader, value: Value, at: Position, margins: tuple[Index, ...]
) -> tuple[Buffer, Index, tuple[Index, ...]] | None:
    """The chunk's buffer, its number there, and margins that are negative where it is padding."""
    if buffer := shader.stored.get(value):
        number, lane = divmod(at.flat, CHUNK)
        is_whole = lane == EACH_IN_CHUNK and not any(x.varies_by_lane for x in (number, *margins))
        return (buffer, number, margins) if buffer.half and is_whole else None
    source = value.sources[0]
    if isinstance(value, Alias):
        return _locate(shader, source, at, margins)
    coordinates = list(at.within(value.shape))
    if isinstance(value, View):
        moved = value.locate(tuple(coordinates))
        return _locate(shader, source, Position(tuple(moved), source.shape), margins)
    if isinstance(value, Join) and len(value.sources) == 1 and not value.fill:
        coordinates[value.axis] += -value.starts[0]
        margins += coordinates[value.axis].margins(source.shape[value.axis], CHUNK)
        return _locate(shader, source, Position(tuple(coordinates), source.shape), margins)
    return None
