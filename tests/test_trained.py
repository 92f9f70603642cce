"""`pytest -m trained`: the real weights, from STEMSEP_MODEL_DIR or the hub. Needs stempeg."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import soundfile

from stemsep.backends import known
from stemsep.backends.cpu import bf16
from stemsep_models import Variant, load_model
from tests.support.command import stemsep
from tests.support.falcon import falcon
from tests.support.signals import match_db
from tests.vectors.cases import FILE

pytestmark = pytest.mark.trained


@pytest.mark.parametrize(
    ("flags", "precision", "loss", "gain"),
    [
        (["--precision", "fp32"], "fp32", 0.01, 0.01),
        ([], "bf16", 0.02, np.inf),
        (["--preset", "fast"], "int8", 0.1, np.inf),
    ],
    ids=["fp32", "bf16", "int8"],
)
def test_sdr_is_demucss(trained_repo, tmp_path, monkeypatch, flags, precision, loss, gain):
    if precision == "bf16" and not find_spec("openvino"):
        pytest.skip("OpenVINO is only for x86")
    # On a processor without bf16, OpenVINO rounds alike and computes in fp32.
    monkeypatch.setattr(bf16, "processor_has_it", lambda: precision != "int8")
    monkeypatch.setenv("STEMSEP_MODEL_DIR", trained_repo or "")
    mix, truth = falcon()
    soundfile.write(tmp_path / "falcon.wav", mix.T, 44100, "FLOAT")
    exact = "-d", "cpu", "--residual", "none", "--float32", "--json"
    outcome = stemsep(tmp_path / "falcon.wav", "-o", tmp_path, *exact, *flags)
    assert outcome.status == 0 and f", {precision})" in outcome.err, outcome.err
    paths = outcome.results[0]["outputs"]
    for (name, stem), theirs in zip(truth.items(), np.load(FILE)["falcon_sdr"], strict=True):
        ours = match_db(stem, soundfile.read(paths[name])[0].T)
        print(f"{precision}, {name}: SDR {ours:.3f} dB, and {theirs:.3f} dB with Demucs")
        assert -loss <= ours - theirs <= gain


def test_int8_keeps_close_to_fp32(trained_repo, tmp_path):
    (network,) = load_model("htdemucs", tmp_path, trained_repo and Path(trained_repo)).networks

    def answer(precision):
        session = onnxruntime.InferenceSession(network.graph(Variant("cpu", precision)).file())
        return session.run(None, {"wave": known.segment(network)[None]})[0]

    match = known.match_db(answer("fp32"), answer("int8"))
    print(f"int8 matches fp32 to {match:.1f} dB on the known segment")
    assert match > 38  # how the weights happen to round moves it between 40 and 50 dB
