"""The whole network as an ONNX graph, from samples to samples, written from the weights."""

from functools import partial, reduce

import numpy as np
import onnx

from stemsep_models.model import Graph, Variant
from stemsep_models.roformer.bands import Bands
from stemsep_models.roformer.config import Config
from stemsep_models.roformer.operators import Operators, Step
from stemsep_models.roformer.transforms import Transforms
from stemsep_models.weights import Tensor, Weights
from stemsep_models.writer import GraphWriter


def build_graph(
    weights: Weights, config: Config, variant: Variant, ports: Graph
) -> onnx.ModelProto:
    g = GraphWriter(variant)
    operators, frames, bins = Operators(g), config.frames, config.bins
    transforms, bands = Transforms(g, config), Bands(operators, weights, config)

    spec = transforms.stft("wave")
    rows = g.reshape(g.transpose(g.reshape(spec, 2, frames, 2, bins), 1, 3, 0, 2), 1, frames, -1)
    tokens = _blocks(operators, weights, config, bands.split(rows))

    real, imaginary = g.slice(spec, 2, 0, bins), g.slice(spec, 2, bins, 2 * bins)
    stems = []
    for stem in range(config.num_stems):
        mask = g.transpose(g.reshape(bands.mask(tokens, stem), frames, bins, 2, 2), 2, 0, 3, 1)
        mask = g.reshape(mask, 2, frames, -1)
        a, b = g.slice(mask, 2, 0, bins), g.slice(mask, 2, bins, 2 * bins)
        masked = (
            g.op("Sub", g.op("Mul", real, a), g.op("Mul", imaginary, b)),
            g.op("Add", g.op("Mul", real, b), g.op("Mul", imaginary, a)),
        )
        stems.append(transforms.istft(g.op("Concat", *masked, axis=2)))
    return g.finish(ports.input_shapes, ports.output_shapes, [g.op("Concat", *stems, axis=1)])


def _blocks(operators: Operators, weights: Weights, config: Config, x: str) -> str:
    """Each block attends over time within every band, and then over bands within every frame."""
    g, earlier = operators.g, list[str]()
    for block in range(config.depth):
        shape = len(config.bands), config.frames, config.dim
        x = reduce(partial(g.op, "Add"), earlier, x)
        for name, depth in config.transformers(block):
            make = partial(_transformer, weights, config, name, depth, shape[1])
            x = g.transpose(operators.in_slices(x, shape, make), 1, 0, 2)
            shape = shape[1], shape[0], shape[2]
        if config.skip_connection:
            earlier.append(x)
    return x if config.is_mel else operators.norm(weights["final_norm.gamma"])(x)


def _transformer(
    weights: Weights, config: Config, name: str, depth: int, steps: int, operators: Operators
) -> Step:
    parts = []
    for layer in (f"{name}.layers.{index}" for index in range(depth)):
        parts.append(_attention(operators, weights, config, f"{layer}.0", steps))
        parts.append(_feed_forward(operators, weights, config, f"{layer}.1.net"))
    if config.is_mel:
        parts.append(operators.norm(weights[f"{name}.norm.gamma"]))
    return lambda x: reduce(lambda value, part: part(value), parts, x)


def _attention(
    operators: Operators, weights: Weights, config: Config, name: str, steps: int
) -> Step:
    g, heads, size = operators.g, config.heads, config.dim_head
    scale = weights[f"{name}.norm.gamma"]  # folded into the products after it
    query, key, value = np.split(weights[f"{name}.to_qkv.weight"] * scale, 3)
    order = operators.rotary_order(heads, size)
    matrices = query[order] * size**-0.5, key[order], value
    biases: list[Tensor | None] = [None] * 3
    out_bias = None
    if config.use_shared_bias:
        query, key, value = np.split(weights[f"{name}.to_qkv.bias"], 3)
        biases = [query[order] * size**-0.5, key[order], value]
        out_bias = weights[f"{name}.to_out.0.bias"]
    projections = list(map(operators.product, matrices, biases))
    gate_weight, gate_bias = weights.layer(f"{name}.to_gates")
    to_gates = operators.product(gate_weight * scale, gate_bias)
    to_out = operators.product(weights[f"{name}.to_out.0.weight"], out_bias)
    rates = config.rotary_rates
    if weights.shapes.get(stored := f"{name}.rotary_embed.freqs") == rates.shape:
        rates = weights[stored]  # in a checkpoint of fp16, these are rounded too
    attend = operators.attention(np.outer(np.arange(steps), rates), heads)
    norm = operators.norm(np.ones(config.dim))

    def step(x: str) -> str:
        plain = norm(x)
        heard = g.reshape(attend(*(each(plain) for each in projections)), -1, heads, size)
        gates = g.reshape(g.op("Sigmoid", to_gates(plain)), -1, heads, 1)
        return g.op("Add", x, to_out(g.reshape(g.op("Mul", heard, gates), -1, steps, heads * size)))

    return step


def _feed_forward(operators: Operators, weights: Weights, config: Config, name: str) -> Step:
    g, norm = operators.g, operators.norm(np.ones(config.dim))
    weight, bias = weights.layer(f"{name}.1")
    widen = operators.product(weight * weights[f"{name}.0.gamma"])
    narrow = operators.product(*weights.layer(f"{name}.4"))
    return lambda x: g.op("Add", x, narrow(g.op("Gelu", g.op("Add", widen(norm(x)), bias))))
