"""PyTorch's time for one segment, as `demucs` runs it and at its best. Needs demucs.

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
    ways = [(1, False), (8, False), (8, True)] if device == "cuda" else [(1, False)]
    for batch, half in ways:
        segments = torch.randn(batch, 2, int(model.segment * model.samplerate))
        stems = torch.empty(batch, len(model.sources), *segments.shape[1:])
        if batch > 1:
            segments, stems = segments.pin_memory(), stems.pin_memory()
        times = []
        with torch.no_grad(), torch.autocast(device, torch.float16, enabled=half):
            for _ in range(2 + RUNS):
                started = time.perf_counter()
                stems.copy_(model(segments.to(device)))  # from memory to memory, like ours
                times.append((time.perf_counter() - started) / batch)
        way = f"{'fp16' if half else 'fp32'}, batches of {batch}"
        milliseconds = statistics.median(times[2:]) * 1000
        print(f"PyTorch {torch.__version__} on {device}, {way}: {milliseconds:.1f} ms")


if __name__ == "__main__":
    main(*sys.argv[1:])
