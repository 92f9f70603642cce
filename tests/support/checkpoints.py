"""Writes PyTorch's checkpoints, without PyTorch."""

import io
import json
import pickle
import zipfile
from dataclasses import dataclass

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from stemsep_models.weights import sha256_of

STORAGES = {"float32": "FloatStorage", "float16": "HalfStorage", "int64": "LongStorage"}


@dataclass(frozen=True)
class Global:
    """A name to pickle, which need not exist here."""

    module: str
    name: str

    def __call__(self, *arguments):
        return Call(self, arguments)


@dataclass
class Call:
    function: Global
    arguments: tuple


@dataclass
class Storage:
    values: np.ndarray
    count: int | None = None  # what it claims


def tensor(storage, offset, shape, strides):
    hooks = Global("collections", "OrderedDict")()
    return Global("torch._utils", "_rebuild_tensor_v2")(
        storage, offset, shape, strides, False, hooks
    )


class Pickler(pickle._Pickler):
    def __init__(self, file):
        super().__init__(file, protocol=2)
        self.storages = []

    def persistent_id(self, value):
        if not isinstance(value, Storage):
            return None
        self.storages.append(value.values)
        kind = Global("torch", STORAGES[value.values.dtype.name])
        return "storage", kind, str(len(self.storages) - 1), "cpu", value.count or value.values.size

    def save(self, value, save_persistent_id=True):
        if isinstance(value, np.ndarray):
            strides = tuple(stride // value.itemsize for stride in value.strides)
            value = tensor(Storage(value), 0, value.shape, strides)
        if isinstance(value, Global):
            self.write(pickle.GLOBAL + f"{value.module}\n{value.name}\n".encode())
        elif isinstance(value, Call):
            self.save_reduce(value.function, value.arguments)
        else:
            super().save(value, save_persistent_id)


def save_checkpoint(path, contents, change_pickle=lambda pickled: pickled):
    pickled = io.BytesIO()
    pickler = Pickler(pickled)
    pickler.dump(contents)
    members = {"data.pkl": change_pickle(pickled.getvalue()), "version": b"3\n"}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)
        for key, values in enumerate(pickler.storages):
            archive.writestr(zipfile.ZipInfo(f"archive/data/{key}"), values.tobytes())
    return path


def as_demucs_checkpoint(source, folder):
    """One of the hub's files as Demucs's authors saved it, under a name that holds its hash."""
    with safe_open(source, "numpy") as file:
        options = json.loads(file.metadata()["kwargs"])
    segment = "{numerator}/{denominator}".format(**options["segment"])
    contents = {
        "klass": Global("demucs.htdemucs", "HTDemucs"),
        "args": (),
        "kwargs": options | {"segment": Global("fractions", "Fraction")(segment)},
        "state": load_file(source),
        "metrics": [{"nsdr": np.float64(8.5)}],
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = save_checkpoint(folder / "new.th", contents)
    return path.rename(folder / f"{source.stem}-{sha256_of(path)[:8]}.th")
