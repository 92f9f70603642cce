import pickle
import random
import zipfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from stemsep_models import ModelError
from stemsep_models.checkpoint import read_checkpoint
from stemsep_models.weights import Weights
from tests.support.checkpoints import Global, Storage, save_checkpoint, tensor

SAVED_BY_TORCH = Path(__file__).parents[1] / "vectors" / "saved_by_torch.ckpt"
VALUES = np.arange(24, dtype=np.float32).reshape(4, 6)
FUZZ_ROUNDS = 400


def read_all(path):
    weights = Weights(path)
    return {name: weights[name] for name in weights.shapes}


def test_what_torch_saved_in_training_is_read_exactly():
    expected = dict.fromkeys(("plain", "half", "brain", "parameter"), VALUES)
    np.testing.assert_equal(
        read_all(SAVED_BY_TORCH), expected | {"view": VALUES.T[1:5:2, 1:], "count": 7}
    )
    assert read_checkpoint(SAVED_BY_TORCH)[1]["segment"] == Fraction(39, 5)


@pytest.mark.parametrize("key", ["state_dict", "state", "model_state_dict"])
def test_weights_may_lie_under_a_key(tmp_path, key):
    path = save_checkpoint(tmp_path / "a.ckpt", {"epoch": 3, key: {"w": VALUES}})
    np.testing.assert_equal(read_all(path), {"w": VALUES})


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_checkpoint_that_names_a_callable_is_refused_with_nothing_run(tmp_path, protocol):
    trace = tmp_path / "ran"

    class Touch:
        def __reduce__(self):
            return open, (str(trace), "w")

    pickled = pickle.dumps({"w": Touch()}, protocol)
    with pytest.raises(ModelError, match=r"asks for '_?io\.open', which could run code"):
        Weights(save_checkpoint(tmp_path / "a.ckpt", {}, lambda _: pickled))
    assert not trace.exists()
    pickle.loads(pickled)["w"].close()
    assert trace.exists()  # so the file was live


def test_demucss_names_cannot_be_called(tmp_path):
    with pytest.raises(ModelError, match=r"asks for 'demucs\.separate\.main'"):
        Weights(save_checkpoint(tmp_path / "a.th", {"klass": Global("demucs.separate", "main")()}))


@pytest.mark.parametrize(
    "value",
    [
        tensor(Storage(VALUES, count=2**39), 0, (2**39,), (1,)),
        tensor(Storage(VALUES), 0, (2**30, 2**30), (0, 0)),
        tensor(Storage(VALUES), 1, (24,), (1,)),
        tensor(Storage(VALUES), 23, (24,), (-1,)),
        Global("fractions", "Fraction")("1e999999999"),
    ],
    ids=range(5),
)
def test_absurd_sizes_are_refused(tmp_path, value):
    with pytest.raises(ModelError, match=r"a\.ckpt is damaged"):
        Weights(save_checkpoint(tmp_path / "a.ckpt", {"w": value}))


def test_pickles_that_would_exhaust_an_unpickler_cost_nothing(tmp_path):
    far_memo = b"\x80\x02}r\xff\xff\xff\x7f."
    doubled_key = b"\x80\x02})q\x00" + b"h\x00\x86q\x00" * 200 + b"K\x01s."
    for pickled in (far_memo, doubled_key):
        assert not read_all(save_checkpoint(tmp_path / "a.ckpt", {}, lambda _, p=pickled: p))


@pytest.mark.parametrize(
    "content",
    [b"", b"<!DOCTYPE html>", b"version https://git-lfs", SAVED_BY_TORCH.read_bytes()[:-99]],
    ids=range(4),
)
def test_a_foreign_or_cut_file_is_named(tmp_path, content):
    (tmp_path / "a.ckpt").write_bytes(content)
    with pytest.raises(ModelError, match=r"a\.ckpt is damaged .it is no whole checkpoint"):
        Weights(tmp_path / "a.ckpt")


def test_a_changed_value_is_noticed(tmp_path):
    path = save_checkpoint(tmp_path / "a.ckpt", {"w": VALUES})
    path.write_bytes(path.read_bytes().replace(VALUES.tobytes(), (VALUES + 1).tobytes()))
    with pytest.raises(ModelError, match="is damaged"):
        read_all(path)


def test_any_mutation_gives_tensors_or_a_clear_error(tmp_path):
    chance, path, outcomes = random.Random(0), tmp_path / "a.ckpt", set()
    with zipfile.ZipFile(SAVED_BY_TORCH) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}

    def mutated(data):
        data = bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at, source = chance.randrange(len(data)), chance.randrange(len(data))
            new = chance.choice([chance.randbytes(1), b"\xff" * 4, b"", data[source:][:9]])
            data[at : at + chance.choice([len(new), 0, 1])] = new
        return data

    for round in range(FUZZ_ROUNDS):
        if round % 4:  # the pickle, with a fresh CRC, so that the damage gets through to its reader
            with zipfile.ZipFile(path, "w") as archive:
                for name, data in members.items():
                    archive.writestr(name, mutated(data) if name.endswith(".pkl") else data)
        else:
            path.write_bytes(mutated(SAVED_BY_TORCH.read_bytes()))
        try:
            read_all(path)
            outcomes.add("read")
        except ModelError as error:
            assert str(path) in str(error) and str(error).isprintable()
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
