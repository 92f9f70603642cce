"""Runs one of a network's graphs on the CPU, in this process."""

import numpy as np
import onnxruntime

from tests.support.signals import music


def run_graph(network, variant):
    graph = network.graph(variant)
    inputs = {name: np.empty(shape, np.float32) for name, shape in graph.input_shapes.items()}
    decode = graph.encode(music(network.segment_length), inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.file(), options, ["CPUExecutionProvider"])
    return decode(dict(zip(graph.output_shapes, session.run(None, inputs), strict=True)))
