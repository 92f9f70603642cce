"""The real kernels against NumPy. Without a GPU they run on lavapipe and on CUDA's double."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf

from stemsep.kernels import shader
from stemsep.kernels.templates import attention, product
from stemsep.kernels.webgpu import source
from stemsep_models.writer import EPSILON, MICROSOFT
from tests.support.kernel_cases import attended, examples, gated_convolution, noise, pairs


def gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def standardized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)


@pytest.mark.parametrize("tile", product.TILES, ids=str)
def test_every_tile_covers_its_edges(check, monkeypatch, tile):
    monkeypatch.setattr(product, "TILES", [tile])
    a, b = noise(2, tile.height + 3, tile.depth + 4), noise(2, tile.depth + 4, 4 * tile.width + 4)
    check(lambda g, a, b: g.op("MatMul", a, b), [a, b], a @ b)


@examples(8)
@given(st.integers(1, 3), st.integers(1, 150), st.integers(1, 70), st.integers(1, 70))
def test_a_product_of_any_shape_takes_its_epilogue(check, batch, rows, depth, columns):
    x, rest = noise(batch, rows, depth), noise(batch, rows, columns)
    weight, bias = noise(columns, depth), noise(columns)
    plan = check(
        lambda g, x, rest: g.op("Add", g.op("Gelu", g.linear(x, weight, bias)), rest),
        [x, rest],
        gelu(x @ weight.T + bias) + rest,
    )
    assert len(plan.kernels) == 1


@examples(8)
@given(pairs(5, 12), pairs(1, 9), pairs(1, 3), pairs(1, 4), pairs(1, 2), pairs(0, 2), pairs(0, 2))
def test_a_gated_convolution_is_one_kernel(
    check, size, channels, kernel, strides, dilations, before, after
):
    x, weights = noise(1, *size, channels[1]), noise(2, *channels, *kernel)
    write, expected = gated_convolution(x, weights, strides, dilations, before, after)
    assert len(check(write, [x], expected).kernels) == 1


def check_attention(check, query, key, value, heads):
    check(
        lambda g, *x: g.op("MultiHeadAttention", *x, num_heads=heads, scale=0.5, domain=MICROSOFT),
        [query, key, value],
        attended(query, key, value, heads, 0.5),
        tolerance=1e-4,
    )


@pytest.mark.parametrize("block", attention.BLOCKS + attention.SMALL_BLOCKS, ids=str)
def test_every_block_follows_scores_that_grow_past_what_exp_can_take(check, monkeypatch, block):
    monkeypatch.setattr(attention, "BLOCKS", [block])
    keys = 2 * block.keys + 5
    key = noise(1, keys, 8) * np.linspace(1, 60, keys)[:, None]
    check_attention(check, noise(1, block.queries + 1, 8), key, noise(1, keys, 8)[..., ::-1], 2)


@examples(4)
@given(pairs(1, 3), pairs(1, 100), st.integers(1, 10))
def test_attention_of_any_shape(check, counts, steps, quads):
    (batch, heads), (queries, keys) = counts, steps
    key, value = noise(2, batch, keys, 4 * quads * heads)
    check_attention(check, noise(batch, queries, 4 * quads * heads), key, value, heads)


@examples(6)
@given(st.integers(1, 70), st.integers(1, 5000))
def test_a_norm_of_any_shape_bears_a_large_mean(check, rows, length):
    x, scale, bias = noise(rows, length) + 30, *noise(2, length)
    write = lambda g, x: g.layer_norm(x, scale, bias)  # noqa: E731
    check(write, [x], standardized(x) * scale + bias, tolerance=1e-4 if length > 3 else 1e-2)


@pytest.mark.parametrize("length", [40_960, 36_015, 40_009])  # in parts, in odd parts, and a prime
def test_a_long_row_is_summed_in_parts(check, length):
    x = noise(2, length) + np.linspace(0, 20, length)
    check(lambda g, x: g.standardize(x, 1), [x], standardized(x))


@examples(12)
@given(st.lists(st.sampled_from([1, 3, 4, 8]), min_size=3, max_size=3), st.data())
def test_views_of_views(check, shape, data):
    x = expected = noise(*shape)
    steps = []
    for kind in data.draw(st.lists(st.integers(0, 4), min_size=2, max_size=4)):
        axis, order = data.draw(st.integers(0, 2)), data.draw(st.permutations(range(3)))
        size, pads = expected.shape[axis], np.zeros((2, 3), int)
        pads[:, axis] = data.draw(pairs(0, 4))
        start, reshaped = min(pads[0, axis], size - 1), [expected.shape[at] for at in order]
        step, expected = [
            (("transpose", *order), expected.transpose(order)),
            (("reshape", *reshaped), expected.reshape(reshaped)),
            (("slice", axis, start, size), expected.take(range(start, size), axis)),
            (("pad", pads.ravel().tolist(), 2.0), np.pad(expected, pads.T, constant_values=2)),
            (("twice", axis), np.concatenate([expected, np.tanh(expected)], axis)),
        ][kind]
        steps.append(step)

    def write(g, x):
        g.twice = lambda x, axis: g.op("Concat", x, g.op("Tanh", x), axis=axis)
        for name, *arguments in steps:
            x = getattr(g, name)(x, *arguments)
        return x

    check(write, [x], expected)


def test_fp16_is_stored_rounded_to_the_nearest_and_summed_in_fp32(check):
    x, weight = np.abs(noise(1, 8, 4)) + 1, np.full((4, 4096), 2.0**-10)

    def write(g, x):
        return g.linear(g.linear(x, np.tile(np.eye(4), (1024, 1))), weight)

    stored = x.astype(np.float16).astype(float)
    check(write, [x], stored.sum(-1, keepdims=True).repeat(4, -1), "mixed", tolerance=1e-6)


@pytest.mark.parametrize("platform", ["gpu"], indirect=True)
def test_a_kernel_runs_in_parts_and_along_two_axes(gpu, check, monkeypatch):
    monkeypatch.setattr(source, "MOST_GROUPS", 3)
    monkeypatch.setattr(gpu, "limits", shader.Limits(submission_work=600_000))
    x = noise(13, 1024)
    plan = check(lambda g, x: g.op("Gelu", x), [x], gelu(x), tolerance=1e-6)
    assert [[source.grid(kernel) for kernel in each] for each in plan.submissions] == [
        [(3, 3)],
        [(3, 2)],
    ]


def test_threads_get_their_own_results_from_two_programs(platform, graph_file):
    def load(factor):
        return platform.load(graph_file(lambda g, x: g.op("Mul", x, factor), [(4096,)], (4096,)))

    def run(number):
        result = np.empty(4096, np.float32)
        programs[number % 2]({"a": np.full(4096, number, np.float32)}, {"y": result})
        return set(result)

    programs = load(2.0), load(3.0)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(30))) == [{n * (2 + n % 2)} for n in range(30)]
