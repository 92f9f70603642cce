"""The whole network as an ONNX graph, written straight from the weights."""

from functools import partial

import onnx

from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.convolutions import ROW, TIME, Branch
from stemsep_models.htdemucs.transformer import Transformer
from stemsep_models.htdemucs.transforms import Transforms
from stemsep_models.model import Graph, Variant
from stemsep_models.weights import Weights
from stemsep_models.writer import GraphWriter


def build_graph(
    weights: Weights, config: Config, variant: Variant, ports: Graph
) -> onnx.ModelProto:
    g = GraphWriter(variant)
    network = partial(_network, g, weights, config)
    if variant.is_bare:
        results = list(network("spec", "wave"))
    else:
        results = [Transforms(g, config).around(network, "wave")]
    return g.finish(ports.input_shapes, ports.output_shapes, results)


def _network(
    g: GraphWriter, weights: Weights, config: Config, spec: str, wave: str
) -> tuple[str, str]:
    spec_branch, wave_branch = Branch(g, weights, config, ROW), Branch(g, weights, config, TIME)
    wave = g.reshape(wave, 1, 2, 1, -1)

    skips = []
    for level in range(config.depth):
        spec, wave = spec_branch.encode(spec, level), wave_branch.encode(wave, level)
        if level == 0 and config.freq_emb:
            embedding = weights["freq_emb.embedding.weight"] * config.emb_scale * config.freq_emb
            spec = g.op("Add", spec, embedding.T[None, :, :, None])
        skips.append((level, spec, wave))

    spec, wave = Transformer(g, weights, config)(spec, wave)

    for level, spec_skip, wave_skip in reversed(skips):
        spec = spec_branch.decode(spec, spec_skip, level)
        wave = wave_branch.decode(wave, wave_skip, level)
    return spec, g.reshape(wave, 1, -1, config.length)
