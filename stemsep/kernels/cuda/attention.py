"""Attention in fp16, on the tensor cores. `attention.cu` is the kernel."""

import math

from stemsep.kernels.cuda.chunks import fetcher
from stemsep.kernels.cuda.source import constants, read
from stemsep.kernels.shader import Kernel, Limits, Shader
from stemsep.kernels.templates import attention as plain
from stemsep.kernels.values import Attention

WARPS = 4
TILE = 64  # keys
LARGEST_HEAD = 80  # whose keys and values fit shared memory twice


def attention(shader: Shader, limits: Limits) -> Kernel:
    (anchor,) = shader.anchors
    assert isinstance(anchor, Attention)
    (batch, queries, heads, size), keys = anchor.shape, anchor.sources[1].shape[1]
    if not anchor.half or size > LARGEST_HEAD:
        return plain.attention(shader, limits)
    rows_each = 2 if queries > 16 * WARPS else 1  # blocks of 16 queries in a warp
    padded = size + -size % 16
    for name, source in zip(("query", "key", "value"), anchor.sources, strict=True):
        fetcher(shader, name, source, padded)
    shader.finisher(anchor.shape)
    shape = constants(
        THREADS=32 * WARPS,
        QUERIES=queries,
        KEYS=keys,
        HEADS=heads,
        SIZE=padded,
        VECTORS=size // 4,
        SCALE=anchor.scale * math.log2(math.e),
        ROWS_EACH=rows_each,
        TILE=TILE,
    )
    return shader.kernel(
        f"tensor-attention {batch}x{heads}x{queries}x{keys}x{size}",
        read("attention.cu"),
        threads=32 * WARPS,
        groups=batch * heads * math.ceil(queries / (16 * WARPS * rows_each)),
        shared=shape,
        operations=4 * batch * heads * queries * keys * size,
    )
