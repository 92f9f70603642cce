"""`pytest -m trained`: the real weights, from STEMSEP_MODEL_DIR or the hub. Needs stempeg."""

import numpy as np
import pytest
import soundfile

from tests.support.command import stemsep
from tests.support.falcon import falcon
from tests.support.signals import match_db
from tests.vectors.cases import FILE

pytestmark = pytest.mark.trained


@pytest.mark.parametrize(
    ("preset", "loss", "gain"), [("balanced", 0.1, 0.1), ("fast", 0.2, np.inf)]
)
def test_sdr_is_demucss(trained_repo, tmp_path, monkeypatch, preset, loss, gain):
    monkeypatch.setenv("STEMSEP_MODEL_DIR", trained_repo or "")
    mix, truth = falcon()
    soundfile.write(tmp_path / "falcon.wav", mix.T, 44100, "FLOAT")
    flags = "--residual", "none", "--float32", "--json", "--preset", preset
    outcome = stemsep(tmp_path / "falcon.wav", "-o", tmp_path, *flags)
    assert outcome.status == 0, outcome.err
    paths = outcome.results[0]["outputs"]
    for (name, stem), theirs in zip(truth.items(), np.load(FILE)["falcon_sdr"], strict=True):
        ours = match_db(stem, soundfile.read(paths[name])[0].T)
        print(f"{preset}, {name}: SDR {ours:.2f} dB, and {theirs:.2f} dB with Demucs")
        assert -loss <= ours - theirs <= gain
