"""The rules that a graph must keep for MIGraphX to compile it; docs/architecture.md says why."""

import onnx
from onnx import numpy_helper

PORTABLE = {
    "Add", "Cast", "Concat", "Conv", "ConvTranspose", "Div", "Gelu", "Gemm", "Identity",
    "LayerNormalization", "MatMul", "Mul", "Pad", "Reciprocal", "ReduceMean", "Reshape",
    "Sigmoid", "Slice", "Softmax", "Sqrt", "Sub", "Tanh", "Transpose",
}  # fmt: skip
PRODUCTS = {"Conv", "Gemm", "MatMul"}
TRANSPARENT = {"Cast", "Identity", "Mul", "Reshape", "Transpose"}
PARAMETRIC = {"Pad", "ReduceMean", "Reshape", "Slice"}


def broken_rules(graph):
    constants = {tensor.name: tensor for tensor in graph.initializer}
    readers = {}
    for node in graph.node:
        for name in node.input:
            readers.setdefault(name, []).append(node)

    def is_weighted(node):
        return node.op_type in PRODUCTS and node.input[1] in constants

    broken, offset, padded = set(), set(), set()
    for port in (*graph.input, *graph.output):
        if not all(dim.dim_value for dim in port.type.tensor_type.shape.dim):
            broken.add("dynamic shape")
    for node in graph.node:
        kind, result = node.op_type, node.output[0]
        varying = [name for name in node.input if name not in constants]
        if kind not in PORTABLE or node.domain:
            broken.add("foreign operator")
        if kind in PARAMETRIC and len(varying) > 1:
            broken.add("computed parameter")
        if is_weighted(node) and node.input[0] in offset:
            broken.add("product of x + constant")
        if kind == "Conv" and node.input[0] in padded:
            broken.add("Pad before Conv")
        if kind == "Pad":
            padded.add(result)
            if any(each.s == b"reflect" for each in node.attribute):
                broken.add("reflecting Pad")

        has_bias = kind in {"Conv", "Gemm", "LayerNormalization"} and len(node.input) > 2
        adds = (has_bias and numpy_helper.to_array(constants[node.input[2]]).any()) or (
            len(varying) == 1
            and (kind in {"Add", "Sub"} or (kind in TRANSPARENT and varying[0] in offset))
        )
        # MIGraphX leaves a sum alone if anything but a product needs it too.
        users = readers.get(result, [])
        if adds and (len(users) == 1 or all(map(is_weighted, users))):
            offset.add(result)
    return broken


def misread_reshapes(model):
    """Those that MIGraphX takes for a change of the batch alone, and moves past `matrix @ x`."""
    graph, shapes = _with_shapes(model)
    sources = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Reshape"}
    operands = [node.input for node in graph.node if node.op_type == "MatMul"]
    pairs = [
        (shapes[sources[x]][-2:], shapes[x][-2:])
        for matrix, x in operands
        if x in sources and len(shapes[matrix]) == 2
    ]
    return [(old, new) for old, new in pairs if old[0] == new[0] and old != new]


def _with_shapes(model):
    graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    shapes = {tensor.name: tuple(tensor.dims) for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info):
        shapes[value.name] = tuple(dim.dim_value for dim in value.type.tensor_type.shape.dim)
    return graph, shapes


def distinct_products(model):
    graph, shapes = _with_shapes(model)
    return {
        (node.op_type, shapes[node.input[0]], shapes[node.input[1]], str(node.attribute))
        for node in graph.node
        if node.op_type in {*PRODUCTS, "ConvTranspose"}
    }
