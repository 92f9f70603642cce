"""CUDA's kernels for fp16. Their operands here are exact in it, so the checks can be tight."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stemsep.kernels.cuda import product
from stemsep_models.writer import MICROSOFT
from tests.support import kernel_cases
from tests.support.kernel_cases import attended, examples, gated_convolution, pairs

pytestmark = pytest.mark.parametrize("platform", ["cuda"], indirect=True)
ROUNDED = 6e-4  # as a result that is stored in fp16

noise = partial(kernel_cases.noise, exact_in=np.float16)


def stored(g, x, channels):
    """The same values, in a buffer of fp16."""
    return g.linear(x, np.eye(channels))


def is_copied(kernel):
    """Whether its operands go straight from their buffers to shared memory."""
    return kernel.label.startswith("tensor") and "chunk_of" not in kernel.functions


@pytest.mark.parametrize("tile", product.TILES, ids=str)
def test_every_tile_covers_its_edges(check, monkeypatch, tile):
    monkeypatch.setattr(product, "TILES", [tile])
    depth = 4 * tile.depth + 8
    x, weights = noise(2, tile.height + 3, depth), noise(2, depth, tile.width + 4)

    def write(g, x):
        return g.op("MatMul", g.op("Mul", g.to_product(x), 2.0), weights)

    assert is_copied(check(write, [x], 2 * x @ weights, "mixed", ROUNDED).kernels[-1])


@examples(6)
@given(st.integers(1, 150), st.integers(1, 70), st.integers(1, 70))
def test_a_product_of_any_shape_takes_its_epilogue(check, rows, depth, columns):
    x, rest = noise(1, rows, depth), noise(1, rows, columns)
    weight, bias = noise(columns, depth), noise(columns)

    def write(g, x, rest):
        return g.op("Add", g.linear(x, weight, bias), rest)

    (kernel,) = check(write, [x, rest], x @ weight.T + bias + rest, "mixed").kernels
    assert kernel.label.startswith("tensor")


@pytest.mark.parametrize("channels", [4, 8, 24])
@examples(3)
@given(pairs(5, 12), pairs(1, 3), pairs(1, 4), pairs(1, 2), pairs(0, 2), pairs(0, 2))
def test_a_gated_convolution_copies_whole_chunks_and_zeros_for_its_padding(
    check, channels, size, kernel, strides, dilations, before, after
):
    x, weights = noise(1, *size, channels), noise(2, 20, channels, *kernel)
    write, expected = gated_convolution(x, weights, strides, dilations, before, after)
    plan = check(lambda g, x: write(g, stored(g, x, channels)), [x], expected, "mixed", ROUNDED)
    _, convolution = plan.kernels
    assert is_copied(convolution) == (channels % 8 == 0)


@pytest.mark.parametrize(
    ("batch", "heads", "queries", "keys", "size"),
    [
        (1, 2, 131, 197, 64),
        (3, 1, 60, 60, 32),
        (1, 3, 1, 128, 24),
        (2, 2, 70, 1, 12),
        (1, 1, 9, 70, 80),
    ],
)
def test_attention_follows_scores_that_grow_past_what_exp_can_take(
    check, batch, heads, queries, keys, size
):
    query, (key, value) = noise(batch, queries, heads * size), noise(2, batch, keys, heads * size)
    key = key * 2 ** (np.arange(keys) // 40)[:, None]
    expected = attended(query, key, value, heads, 0.5)

    def write(g, *operands):
        operands = (stored(g, x, heads * size) for x in operands)
        return g.op("MultiHeadAttention", *operands, num_heads=heads, scale=0.5, domain=MICROSOFT)

    plan = check(write, [query, key, value], expected, "mixed", ROUNDED)
    assert is_copied(plan.kernels[-1]) == (size % 8 == 0)
