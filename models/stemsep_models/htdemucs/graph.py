"""The whole network as an ONNX graph, written straight from the weights."""

from functools import partial

import onnx

from stemsep_models.htdemucs.bf16 import Bf16Convolutions, Bf16Transformer
from stemsep_models.htdemucs.channels_last import ChannelsLast
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.convolutions import Branch
from stemsep_models.htdemucs.layouts import ROW, TIME, ChannelsFirst, Layout
from stemsep_models.htdemucs.narrow_heads import NarrowHeads
from stemsep_models.htdemucs.strips import StripBranch, StripTransformer
from stemsep_models.htdemucs.transformer import Transformer
from stemsep_models.htdemucs.transforms import Transforms
from stemsep_models.model import Graph, Variant
from stemsep_models.weights import Weights
from stemsep_models.writer import GraphWriter


def build_graph(
    weights: Weights, config: Config, variant: Variant, ports: Graph
) -> onnx.ModelProto:
    g = GraphWriter(variant, half_activations=True)
    network = partial(_network, g, weights, config)
    if variant.is_bare:
        results = list(network("spec", "wave"))
    else:
        results = [Transforms(g, config).around(network, "wave")]
    return g.finish(ports.input_shapes, ports.output_shapes, results)


def _forms(variant: Variant) -> tuple[type[Layout], type[Branch], type[Transformer]]:
    if variant.target != "cpu":
        return ChannelsFirst if variant.target == "portable" else ChannelsLast, Branch, Transformer
    if variant.precision == "bf16":
        return Bf16Convolutions, Branch, Bf16Transformer
    return (
        ChannelsLast,
        StripBranch,
        NarrowHeads if variant.precision == "int8" else StripTransformer,
    )


def _network(
    g: GraphWriter, weights: Weights, config: Config, spec: str, wave: str
) -> tuple[str, str]:
    layout_class, branch_class, transformer_class = _forms(g.variant)
    layout = layout_class(g)
    spec_branch, wave_branch = (branch_class(layout, weights, config, axis) for axis in (ROW, TIME))
    spec = layout.from_channels(spec, 4, spec_branch.size(0))
    wave = layout.from_channels(wave, 2, wave_branch.size(0))

    skips = []
    for level in range(config.depth):
        spec, wave = spec_branch.encode(spec, level), wave_branch.encode(wave, level)
        if level == 0 and config.freq_emb:
            embedding = weights["freq_emb.embedding.weight"] * config.emb_scale * config.freq_emb
            spec = layout.add_to_rows(spec, spec_branch.size(1), embedding)
        skips.append((level, spec, wave))

    channels = config.channels * 2 ** (config.depth - 1)
    transformer = transformer_class(g, weights, config)
    spec, wave = transformer(layout.to_tokens(spec, channels), layout.to_tokens(wave, channels))
    spec = layout.from_tokens(spec, channels, spec_branch.size(config.depth))
    wave = layout.from_tokens(wave, channels, wave_branch.size(config.depth))

    for level, spec_skip, wave_skip in reversed(skips):
        spec = spec_branch.decode(spec, spec_skip, level)
        wave = wave_branch.decode(wave, wave_skip, level)
    spec = layout.to_channels(spec, 1, -1, *spec_branch.size(0))
    return g.to_float(spec), g.to_float(layout.to_channels(wave, 1, -1, config.length))
