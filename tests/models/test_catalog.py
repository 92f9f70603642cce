import shutil

import pytest

from stemsep_models import ModelError, load_model
from tests.support.seeded_model import TINY, write_model


@pytest.fixture
def repo(tiny_repo, tmp_path):
    return shutil.copytree(tiny_repo, tmp_path / "repo")


def test_names_and_yaml_may_be_typed_loosely(repo, tmp_path):
    weights = load_model("htdemucs", tmp_path, repo).networks[0].weights.path
    weights.rename(repo / "00012345.safetensors")
    (repo / "htdemucs.yaml").write_bytes(b"\xef\xbb\xbfmodels:\r\n  - 00012345\r\nsegment: 0.2\r\n")
    model = load_model("HTDemucs", tmp_path, repo)
    assert (model.name, model.segment_length) == ("htdemucs", 8820)


def test_an_unknown_name_lists_the_known_ones(repo, tmp_path):
    for folder in (repo, None):
        with pytest.raises(ModelError, match=r"mdx.*choose from htdemucs, htdemucs_"):
            load_model("mdx", tmp_path, folder)


@pytest.mark.parametrize("content", [b"", b"{", b"models: []", b"- a", b"\xff\xfe\x00"])
def test_a_damaged_list_is_named(repo, tmp_path, content):
    (repo / "htdemucs.yaml").write_bytes(content)
    with pytest.raises(ModelError, match=r"htdemucs\.yaml is damaged"):
        load_model("htdemucs", tmp_path, repo)


@pytest.mark.parametrize("weights", ["[[1, 1]]", "[[1, 1, 1, 0]]"])
def test_shares_that_leave_a_stem_out_are_refused(repo, tmp_path, weights):
    with (repo / "htdemucs.yaml").open("a") as bag:
        print("weights:", weights, file=bag)
    with pytest.raises(ModelError, match="its weights do not fit"):
        load_model("htdemucs", tmp_path, repo)


@pytest.mark.parametrize("kept", [0, 20, -100])
def test_truncated_weights_are_named(repo, tmp_path, kept):
    path = load_model("htdemucs", tmp_path, repo).networks[0].weights.path
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ModelError, match=f"{path.name} is damaged.*delete it"):
        load_model("htdemucs", tmp_path, repo)


@pytest.mark.parametrize("option", [{"cac": False}, {"norm_starts": 1}, {"t_rotary": True}])
def test_an_option_that_is_not_implemented_is_refused_by_name(tmp_path, option):
    write_model(tmp_path, "odd", TINY | option)
    with pytest.raises(ModelError, match=f"the option {next(iter(option))}="):
        load_model("odd", tmp_path, tmp_path)
