"""The whole network as an ONNX graph, written straight from the weights."""

from functools import partial

import onnx

from stemsep_models.htdemucs.bf16 import Bf16Convolutions, Bf16Transformer
from stemsep_models.htdemucs.channels_last import ChannelsLast
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.convolutions import Branch
from stemsep_models.htdemucs.layouts import ROW, TIME, ChannelsFirst, Layout
from stemsep_models.htdemucs.transformer import transformer_for
from stemsep_models.htdemucs.transforms import Transforms
from stemsep_models.htdemucs.winograd import Winograd
from stemsep_models.model import Graph, Variant
from stemsep_models.weights import Weights
from stemsep_models.writer import GraphWriter

LAYOUTS: dict[str, type[Layout]] = {
    "portable": ChannelsFirst,
    "kernels": ChannelsLast,
    "cpu": Winograd,
}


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


def _network(
    g: GraphWriter, weights: Weights, config: Config, spec: str, wave: str
) -> tuple[str, str]:
    is_bf16 = g.variant.precision == "bf16"
    layout = (Bf16Convolutions if is_bf16 else LAYOUTS[g.variant.target])(g)
    spec_branch, wave_branch = (Branch(layout, weights, config, axis) for axis in (ROW, TIME))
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
    transformer = (Bf16Transformer if is_bf16 else transformer_for)(g, weights, config)
    spec, wave = transformer(layout.to_tokens(spec, channels), layout.to_tokens(wave, channels))
    spec = layout.from_tokens(spec, channels, spec_branch.size(config.depth))
    wave = layout.from_tokens(wave, channels, wave_branch.size(config.depth))

    for level, spec_skip, wave_skip in reversed(skips):
        spec = spec_branch.decode(spec, spec_skip, level)
        wave = wave_branch.decode(wave, wave_skip, level)
    spec = layout.to_channels(spec, 1, -1, *spec_branch.size(0))
    return g.to_float(spec), g.to_float(layout.to_channels(wave, 1, -1, config.length))
