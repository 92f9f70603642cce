import pytest
from filelock import FileLock
from huggingface_hub import constants

from stemsep_models import ModelError, load_model
from tests.support.hub import serving


@pytest.fixture
def hub(tiny_repo, monkeypatch):
    with serving(tiny_repo) as server:
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield server


@pytest.mark.parametrize("name", ["htdemucs", "htdemucs_ft", "htdemucs_6s"])
def test_a_model_is_downloaded_once(hub, tiny_repo, tmp_path, name):
    progress = []
    model = load_model(name, tmp_path, on_download=lambda *sizes: progress.append(sizes))
    original = load_model(name, tmp_path, tiny_repo)
    assert [n.weights_hash for n in model.networks] == [n.weights_hash for n in original.networks]
    assert progress[-1] == (original.networks[-1].weights.path.stat().st_size,) * 2
    hub.requests.clear()
    load_model(name, tmp_path)
    assert hub.requests == []


def test_the_wait_for_another_download_can_be_cancelled(hub, tmp_path):
    lock = tmp_path / "hub" / "adefossez" / "HTDemucs" / "htdemucs.lock"
    lock.parent.mkdir(parents=True)

    def cancel(done, total):
        raise KeyError("cancelled")

    with FileLock(lock), pytest.raises(KeyError, match="cancelled"):
        load_model("htdemucs", tmp_path, on_download=cancel)


def test_no_network_says_what_to_do(hub, tmp_path):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelError, match=r"Cannot download .*check the connection.*--repo"):
        load_model("htdemucs", tmp_path)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda data: data[:-9], "Cannot download"),
        (lambda data: data[:-1] + b"?", "damaged on its way"),
    ],
)
def test_a_bad_download_is_not_kept(hub, tmp_path, harm, message):
    hub.in_transit = lambda content: harm(content) if len(content) > 1000 else content
    with pytest.raises(ModelError, match=message):
        load_model("htdemucs", tmp_path)
    assert [*tmp_path.rglob("*.safetensors"), *tmp_path.rglob("*.partial")] == []
    hub.in_transit = lambda content: content
    assert load_model("htdemucs", tmp_path).name == "htdemucs"


def test_later_damage_to_a_download_is_noticed_and_curable(hub, tmp_path):
    path = load_model("htdemucs", tmp_path).networks[0].weights.path
    whole = path.read_bytes()
    path.write_bytes(whole[:-2] + b"\0\0")
    with pytest.raises(ModelError, match="checksum has changed"):
        load_model("htdemucs", tmp_path)
    path.unlink()
    load_model("htdemucs", tmp_path)
    assert path.read_bytes() == whole
