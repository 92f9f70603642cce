"""Writes the vectors, with Demucs. In an environment that has demucs 4.1, av and stempeg:

python -m tests.vectors.make FOLDER_OF_TRAINED_WEIGHTS
"""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from demucs.api import Separator

from tests.support.falcon import falcon
from tests.support.seeded_model import write_tiny_models
from tests.support.signals import match_db, music
from tests.vectors.cases import CASES, FILE, FRAMES, STEP

MAX_SHIFT = 22050


def separate(repo, mix, model, overlap=0.25, shifts=0):
    # Demucs draws its offsets at random; give it the fixed ones that stemsep uses.
    offsets = [MAX_SHIFT - MAX_SHIFT * index // shifts for index in range(shifts)]
    with (
        mock.patch("huggingface_hub.hf_hub_download", lambda _, name: str(repo / name)),
        mock.patch("demucs.apply.random.randint", side_effect=offsets),
    ):
        separator = Separator(f"hf://{model}", device="cpu", shifts=shifts, overlap=overlap)
        _, stems = separator.separate_tensor(torch.from_numpy(mix))
    return np.stack([stem.numpy() for stem in stems.values()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        repo = write_tiny_models(Path(folder))
        vectors = {
            name: separate(repo, music(FRAMES), **case)[..., ::STEP] for name, case in CASES.items()
        }
    mix, truth = falcon()
    stems = separate(Path(sys.argv[1]), mix, "htdemucs")
    np.savez(FILE, **vectors, falcon_sdr=list(map(match_db, truth.values(), stems)))
