import numpy as np
import onnx
import pytest

from stemsep import Runtime, Separation, Separator
from stemsep_models import Variant, load_model
from stemsep_models.roformer import operators
from stemsep_models.roformer.config import read_config
from tests.support.graph_rules import broken_rules, distinct_products
from tests.support.running import run_graph
from tests.support.seeded_roformer import FULL, write_roformer
from tests.support.signals import match_db, music
from tests.vectors.msst_cases import CASES, FILE, STEP


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roformers")
    for name, (settings, _) in CASES.items():
        write_roformer(folder, name, settings)
    return folder


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    """So that tiny models are sliced as large ones are, with sequences left over."""
    monkeypatch.setattr(operators, "TOKENS_AT_ONCE", dict.fromkeys(operators.TOKENS_AT_ONCE, 400))


@pytest.mark.parametrize("name", CASES)
def test_stems_match_what_msst_gave(repo, name, offset_left_in):
    separation, runtime = Separation(model=name, residual="none"), Runtime(device="cpu", repo=repo)
    with Separator(separation, runtime) as separator:
        for frames in CASES[name][1]:
            stems = separator.separate_array(music(frames), 44100)
            for expected, stem in zip(
                np.load(FILE)[f"{name}_{frames}"], stems.values(), strict=False
            ):
                assert match_db(expected, stem[:, ::STEP]) > 80, frames
            if len(stems) == 2:
                assert match_db(music(frames), sum(stems.values())) > 110


@pytest.mark.parametrize("name", ["mel", "bs_one", "bs_biased"])
def test_every_variant_computes_the_same_stems(repo, tmp_path, name):
    (network,) = load_model(name, tmp_path, repo).networks
    expected = run_graph(network, Variant("cpu"))
    for variant, least in [
        (Variant("portable"), 90),
        (Variant("kernels"), 90),
        (Variant("portable", "mixed"), 45),
        (Variant("kernels", "mixed"), 45),
        (Variant("cpu", "int8"), 20),
    ]:
        assert match_db(expected, run_graph(network, variant)) > least, variant


@pytest.mark.parametrize("precision", ["fp32", "mixed"])
@pytest.mark.parametrize("name", ["mel", "bs_biased"])
def test_the_portable_graph_keeps_migraphxs_rules(repo, tmp_path, name, precision):
    (network,) = load_model(name, tmp_path, repo).networks
    model = onnx.load(network.graph(Variant("portable", precision)).file())
    onnx.checker.check_model(model, full_check=True)
    assert broken_rules(model.graph) == set()
    # The STFT and its inverse; six along each axis; and for the bands, which share products three
    # or four at a time, two hidden layers and each group's way in and out.
    assert len(distinct_products(model)) <= 2 + 2 * 6 + 2 + 2 * 3 + 2  # and the mirrored ends


def test_the_vocal_models_settings_give_its_published_size(tmp_path):
    config = read_config(FULL, tmp_path, tensors=())
    size = 4 * sum(np.prod(shape) for shape in config.tensor_shapes().values())
    assert 0 < 913_106_900 - size < 400_000  # the rest of the file is names and headers
