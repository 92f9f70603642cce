import os

import numpy as np
import onnx
import onnxruntime
import pytest

from stemsep_models import Variant, load_model
from stemsep_models.writer import GraphWriter
from tests.support.command import stemsep
from tests.support.graph_rules import broken_rules, distinct_products, misread_reshapes
from tests.support.signals import match_db, music


def run(network, variant):
    graph = network.graph(variant)
    inputs = {name: np.empty(shape, np.float32) for name, shape in graph.input_shapes.items()}
    decode = graph.encode(music(network.segment_length), inputs)
    session = onnxruntime.InferenceSession(graph.file(), providers=["CPUExecutionProvider"])
    return decode(dict(zip(graph.output_shapes, session.run(None, inputs), strict=True)))


@pytest.fixture(params=["htdemucs", "htdemucs_6s"])
def network(request, tiny_repo, tmp_path):
    return load_model(request.param, tmp_path, tiny_repo).networks[0]


@pytest.mark.parametrize(
    ("variant", "least"),
    [
        (Variant("portable"), 100),
        (Variant("portable", graph="whole"), 100),
        (Variant("kernels"), 100),
        (Variant("portable", "mixed"), 45),
        (Variant("portable", "mixed", "whole"), 45),
        (Variant("kernels", "mixed"), 45),
        (Variant("cpu", "int8"), 25),
    ],
    ids=str,
)
def test_every_variant_computes_the_same_stems(network, variant, least):
    assert match_db(run(network, Variant("cpu")), run(network, variant)) > least


@pytest.mark.parametrize("precision", ["fp32", "mixed"])
@pytest.mark.parametrize("graph", ["bare", "whole"])
def test_the_portable_graph_keeps_migraphxs_rules(network, precision, graph):
    model = onnx.load(network.graph(Variant("portable", precision, graph)).file())
    onnx.checker.check_model(model, full_check=True)
    assert broken_rules(model.graph) == set() and not misread_reshapes(model)
    # Eight for each level of each branch, and the transformer's. Each one is tuned on its own.
    transforms = 4 + 4 if graph == "whole" else 0  # and the mirrored ends
    scales = 4 * 2  # a tiny one for each level of each branch
    assert len(distinct_products(model)) <= 8 * 3 * 2 + 20 + transforms + scales


def test_mixed_precision_keeps_statistics_out_of_fp16(network):
    model = onnx.load(network.graph(Variant("portable", "mixed")).file())
    graph = onnx.shape_inference.infer_shapes(model).graph
    half = {
        v.name for v in graph.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    in_half = {node.op_type for node in graph.node if node.output[0] in half}
    assert {"Conv", "MatMul"} <= in_half
    assert not in_half & {"Div", "LayerNormalization", "Reciprocal", "ReduceMean", "Sqrt", "Sub"}
    squares = [node for node in graph.node if len(node.input) == 2 and len(set(node.input)) == 1]
    assert squares and not half & {node.output[0] for node in squares}


@pytest.mark.parametrize(
    ("flags", "ports"),
    [
        ([], ["spec", "wave", "spec_stems", "wave_stems"]),
        (["--graph", "whole"], ["wave", "stems"]),
    ],
)
def test_export_writes_the_bare_graph_unless_asked(flags, ports, tiny_repo, tmp_path):
    path = tmp_path / "out.onnx"
    assert (
        stemsep("models", "export", "htdemucs", "-o", path, "--repo", tiny_repo, *flags).status == 0
    )
    graph = onnx.load(path).graph
    assert [port.name for port in (*graph.input, *graph.output)] == ports


WEIGHT, KERNEL = np.ones((4, 4)), np.ones((4, 4, 3))


@pytest.mark.parametrize(
    ("rule", "write"),
    [
        ("product of x + constant", lambda g: g.linear(g.op("Add", "x", 1.0), WEIGHT)),
        (
            "product of x + constant",
            lambda g: g.linear(g.op("LayerNormalization", "x", WEIGHT[0], WEIGHT[0]), WEIGHT),
        ),
        (
            "Pad before Conv",
            lambda g: g.op(
                "Conv", g.op("Pad", "x", g.integers(0, 0, 1, 0, 0, 1)), KERNEL, pads=[1, 1]
            ),
        ),
        ("reflecting Pad", lambda g: g.op("Pad", "x", g.integers(0, 1, 0, 1), mode="reflect")),
        ("foreign operator", lambda g: g.op("DFT", "x")),
        ("computed parameter", lambda g: g.op("Reshape", "x", "x")),
    ],
)
def test_the_rules_catch_what_breaks_them(rule, write):
    g = GraphWriter(Variant())
    model = g.finish({"x": (1, 4, 4)}, {"y": (1, 4, 4)}, [write(g)])
    assert broken_rules(model.graph) == {rule}


def test_the_working_folder_may_hold_a_folder_named_weights(network, tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    monkeypatch.chdir(tmp_path)
    assert np.isfinite(run(network, Variant("cpu"))).all()


def test_a_graph_is_built_once_and_rebuilt_if_damaged(network):
    graph = network.graph(Variant("cpu"))
    whole, built = graph.file().read_bytes(), graph.file().stat().st_mtime_ns
    assert graph.file().stat().st_mtime_ns == built
    graph.file().write_bytes(whole[:100])
    assert graph.file().read_bytes() == whole


@pytest.mark.parametrize("suffix", [".onnx", ".weights"])
def test_damage_that_keeps_a_files_size_and_time_is_noticed(tiny_repo, tmp_path, suffix):
    graph = load_model("htdemucs", tmp_path, tiny_repo).networks[0].graph(Variant("cpu"))
    path = graph.file().with_suffix(suffix)
    whole, times = path.read_bytes(), path.stat()
    path.write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert graph.file().with_suffix(suffix).read_bytes() == whole
