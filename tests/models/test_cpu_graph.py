"""The CPU's own forms, at the sizes and ranks that the tiny models do not have."""

import numpy as np
import onnx
import onnxruntime
import pytest

from stemsep_models import Variant, load_model
from stemsep_models.htdemucs import strips, winograd
from stemsep_models.htdemucs.config import Config
from stemsep_models.htdemucs.layouts import ChannelsFirst, Window
from stemsep_models.htdemucs.narrow_heads import NarrowHeads
from stemsep_models.htdemucs.transformer import Heads
from stemsep_models.writer import GraphWriter
from tests.support.signals import match_db, music

WINDOWS = {
    "3x3": ((3, 3), (1, 1), (1, 1)),
    "1x3": ((1, 3), (0, 1), (0, 1)),
    "two rows": ((2, 1), (1, 0), (1, 0)),
    "strided rows": ((8, 1), (2, 0), (5, 0), (4, 1)),
    "strided time": ((1, 8), (0, 2), (0, 5), (1, 4)),
}


def run(model, **inputs):
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, inputs)


@pytest.fixture
def small_strips(monkeypatch):
    for module in (winograd, strips):
        monkeypatch.setattr(module, "LEAST_TILES", 2)
        monkeypatch.setattr(module, "STRIP", 3000)


@pytest.mark.parametrize("kind", WINDOWS)
@pytest.mark.parametrize("size", [(8, 12), (1, 1), (2, 7), (9, 5), (13, 131)], ids=str)
def test_winograds_method_equals_the_convolution_at_any_size(size, kind, small_strips):
    rng, window = np.random.default_rng(0), Window(size, *WINDOWS[kind])
    layer = rng.normal(0, 0.1, (24, 16, *window.kernel)), rng.normal(size=24)
    x = rng.standard_normal((1, 16, *size), np.float32)

    g = GraphWriter(Variant("cpu"))
    plain = ChannelsFirst(g).conv("x", window, *layer, gelu=True)
    tiled, places = winograd.convolve(
        g, ChannelsFirst(g).to_tokens("x", 16), window, [layer], g.gelu
    )
    model = g.finish({"x": x.shape}, {"plain": None, "tiled": None}, [plain, tiled])
    plain, tiled = run(model.SerializeToString(), x=x)
    assert match_db(plain[0].transpose(1, 2, 0), tiled.reshape(-1, 24)[places]) > 110


@pytest.mark.parametrize("name", ["htdemucs", "htdemucs_6s"])
def test_the_size_of_the_strips_does_not_change_the_stems(name, tiny_repo, tmp_path, request):
    def graph_and_stems(cache):
        (network,) = load_model(name, tmp_path / cache, tiny_repo).networks
        path = network.graph(Variant("cpu")).file()
        (stems,) = run(path, wave=music(network.segment_length)[None])
        return onnx.load(path, load_external_data=False), stems

    usual_graph, usual = graph_and_stems("usual")
    request.getfixturevalue("small_strips")
    graph, stems = graph_and_stems("small")
    assert graph != usual_graph and match_db(usual, stems) > 100


@pytest.mark.parametrize(
    ("ranks", "widths"), [((3, 20), (8, 24)), ((64, 9), (64, 16)), ((40, 41), (40, 64))]
)
def test_heads_are_narrowed_to_their_rank_and_hear_the_same(ranks, widths):
    rng, dim, count = np.random.default_rng(0), 256, 4

    def of_rank(rank):
        heads = rng.normal(size=(count, 64, rank)) @ rng.normal(size=(count, rank, dim))
        return np.vstack(heads) / np.sqrt(rank * dim)

    query, out = ((of_rank(64) * gain, rng.normal(0, 0.1, dim)) for gain in (1 / 8, 4))
    whole = Heads(query, of_rank(ranks[0]), of_rank(ranks[1]), (out[0].T, out[1]))
    g = GraphWriter(Variant("cpu"))
    transformer = NarrowHeads(g, None, Config(["a"], bottom_channels=dim, t_heads=count))
    narrow = transformer._narrowed(whole)
    assert (len(narrow.key) // count, len(narrow.value) // count) == widths

    def attend(heads):
        layers = heads.query, (heads.key, None), (heads.value, None)
        return g.linear(transformer._attend(*g.linears("x", *layers)), *heads.out)

    x = rng.standard_normal((1, 50, dim), np.float32)
    model = g.finish({"x": x.shape}, {"a": x.shape, "b": x.shape}, [attend(whole), attend(narrow)])
    assert match_db(*run(model.SerializeToString(), x=x)) > 100


def test_a_graph_of_an_earlier_revision_is_not_used(tiny_repo, tmp_path, monkeypatch):
    (network,) = load_model("htdemucs", tmp_path, tiny_repo).networks
    cpu, portable = network.graph(Variant("cpu")), network.graph(Variant("portable"))
    before = cpu.file(), portable.file()
    monkeypatch.setattr("stemsep_models.htdemucs.network.CPU_REVISION", 99)
    assert cpu.file() != before[0] and portable.file() == before[1]
