"""Whole models through the real kernels, against ONNX Runtime on the CPU."""

import numpy as np
import pytest
import soundfile

from stemsep_models import Variant, load_model
from tests.support.command import stemsep
from tests.support.running import run_graph
from tests.support.seeded_model import STEMS, TINY, write_model
from tests.support.seeded_roformer import BS, MEL, changed, write_roformer
from tests.support.signals import match_db, music

# Still smaller than the tiny models, since lavapipe takes a tenth of a second for each kernel.
HTDEMUCS = TINY | {"depth": 2, "dconv_depth": 1, "dconv_mode": 2, "nfft": 128, "segment": 0.05}
SHORT = {"model": {"depth": 1}, "audio": {"chunk_size": 1000}}


def test_the_command_separates_through_the_kernels_and_says_so(gpu, tmp_path, monkeypatch):
    monkeypatch.setenv("STEMSEP_SOFTWARE_GPU", "1")
    repo, song = write_model(tmp_path / "repo", "htdemucs", HTDEMUCS), tmp_path / "song.wav"
    soundfile.write(song, music(1500).T, 44100)
    for device in ("cpu", "webgpu"):
        flags = "-o", tmp_path / device, "--repo", repo, "--float32", "--force"
        done = stemsep(song, "-d", device, *flags)
        assert done.status == 0, done.err
    assert f"Separating on WebGPU ({gpu.name}, fp32)" in done.err
    for stem in STEMS:
        cpu, ours = (next((tmp_path / name).rglob(f"{stem}.wav")) for name in ("cpu", "webgpu"))
        assert match_db(soundfile.read(cpu)[0], soundfile.read(ours)[0]) > 100


@pytest.mark.parametrize(
    ("settings", "precision", "least"), [(MEL, "fp32", 100), (BS, "mixed", 50)]
)
def test_roformers_go_through_the_same_planner(platform, tmp_path, settings, precision, least):
    repo = write_roformer(tmp_path / "repo", "own", changed(settings, **SHORT))
    (network,) = load_model("own", tmp_path, repo).networks
    graph = network.graph(Variant("kernels", precision))
    stems = np.empty(graph.output_shapes["stems"], np.float32)
    wave = np.ascontiguousarray(music(network.segment_length), np.float32)
    platform.load(graph.file())({"wave": wave}, {"stems": stems})
    expected = run_graph(network, Variant("cpu"))
    assert match_db(expected, stems.reshape(expected.shape)) > least
