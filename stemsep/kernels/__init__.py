"""Runs an ONNX graph on a GPU, as fused kernels. See docs/kernels.md."""
