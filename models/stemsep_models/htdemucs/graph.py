"""The whole network as an ONNX graph, written straight from the weights."""

import onnx

from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.convolutions import ROW, TIME, Branch
from stemsep_models.htdemucs.transformer import Transformer
from stemsep_models.model import Variant
from stemsep_models.weights import Weights
from stemsep_models.writer import GraphWriter


def build_graph(weights: Weights, config: Config, variant: Variant) -> onnx.ModelProto:
    g = GraphWriter(variant)
    spec_branch, wave_branch = Branch(g, weights, config, ROW), Branch(g, weights, config, TIME)
    spec, wave = "spec", g.reshape("wave", 1, 2, 1, -1)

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

    wave = g.reshape(wave, 1, -1, config.length)
    return g.finish(config.input_shapes, config.output_shapes, (spec, wave))
