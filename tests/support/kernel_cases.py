"""Operands for the kernels' tests, and NumPy's answers."""

import numpy as np
from hypothesis import Phase, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax


def examples(count):
    return settings(max_examples=count, phases=[Phase.generate])


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


def noise(*shape, exact_in=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(exact_in).astype(float)


def gated_convolution(x, weights, strides, dilations, before, after):
    """How to write it for [1, row, time, channel], and its result."""
    padded = np.pad(x[0], [*zip(before, after, strict=True), (0, 0)])
    reach = (np.array(weights.shape[3:]) - 1) * dilations + 1
    windows = np.lib.stride_tricks.sliding_window_view(padded, reach, (0, 1))
    windows = windows[:: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    value, gate = np.einsum("rtcij,gocij->grto", windows, weights)

    def write(g, x):
        x = g.transpose(x, 0, 3, 1, 2)
        window = {"pads": before + after, "strides": strides, "dilations": dilations}
        value, gate = (g.transpose(g.conv(x, w, None, **window), 0, 2, 3, 1) for w in weights)
        return g.op("Mul", value, g.op("Sigmoid", gate))

    return write, (value * expit(gate))[None]


def attended(query, key, value, heads, scale):
    q, k, v = (x.reshape(*x.shape[:2], heads, -1) for x in (query, key, value))
    shares = softmax(np.einsum("bqhc,bkhc->bhqk", q, k) * scale, axis=-1)
    return np.einsum("bhqk,bkhc->bqhc", shares, v).reshape(query.shape)
