"""NVIDIA's GPUs, through ONNX Runtime's CUDA provider."""
