"""PyTorch's time for one segment, to set beside `stemsep bench`. Needs demucs.

python benchmarks/torch_segment.py WEIGHTS.safetensors [cuda|cpu]
"""

import statistics
import sys
import time

import torch
from demucs.hf import load_safetensors_model

RUNS = 9


def main(weights: str, device: str = "cuda") -> None:
    model = load_safetensors_model(weights).to(device).eval()
    segment = torch.randn(1, 2, int(model.segment * model.samplerate))
    times = []
    with torch.no_grad():
        for _ in range(2 + RUNS):
            started = time.perf_counter()
            model(segment.to(device)).cpu()  # from samples in memory to stems in memory, like ours
            times.append(time.perf_counter() - started)
    print(f"PyTorch {torch.__version__} on {device}: {statistics.median(times[2:]) * 1000:.0f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
