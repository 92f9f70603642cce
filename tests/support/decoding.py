import numpy as np

from stemsep.audio.decode.source import open_source


def decode(path):
    """The samples, the source's info and its warnings."""
    with open_source(path) as source:
        return np.concatenate(list(source.blocks()), axis=1), source.info, source.warnings


def decode_healthy(path):
    samples, _, warnings = decode(path)
    assert warnings == []
    return samples
