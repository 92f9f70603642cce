"""`pytest -m trained`: the real vocal model, against true stems. Needs stempeg."""

import numpy as np
import pytest

from stemsep import Separator, list_models
from tests.support.falcon import falcon
from tests.support.signals import match_db
from tests.vectors.cases import FILE

pytestmark = pytest.mark.trained


def test_the_roformers_vocals_are_cleaner_than_htdemucss(trained_repo, tmp_path, monkeypatch):
    """It needs MelBandRoformer.ckpt in STEMSEP_MODEL_DIR, or without that downloads 913 MB."""
    monkeypatch.setenv("STEMSEP_MODEL_DIR", trained_repo or "")
    if "roformer_vocals" not in list_models():
        pytest.skip("STEMSEP_MODEL_DIR has no MelBandRoformer.ckpt")
    mix, truth = falcon()
    with Separator("roformer_vocals") as separator:
        ours = match_db(truth["vocals"], separator.separate_array(mix, 44100)["vocals"])
    theirs = np.load(FILE)["falcon_sdr"][list(truth).index("vocals")]
    print(f"roformer_vocals: SDR {ours:.2f} dB, and {theirs:.2f} dB with htdemucs")
    assert ours > theirs
