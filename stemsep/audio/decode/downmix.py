"""Any channel layout to stereo."""

from collections.abc import Sequence

import numpy as np

from stemsep_models.model import Samples

_HALF_POWER = 0.5**0.5
_FRONT = {"FL", "FR", "FLC", "FRC", "DL", "DR", "BIL", "BIR"}
_LEFT = {"FL", "FLC", "DL", "BIL", "BL", "SL", "WL", "SDL", "SSL", "TFL", "TBL", "TSL", "BFL"}
_RIGHT = {"FR", "FRC", "DR", "BIR", "BR", "SR", "WR", "SDR", "SSR", "TFR", "TBR", "TSR", "BFR"}
# What files that name no speakers almost always hold.
_USUAL = {
    3: "FL FR FC",
    4: "FL FR BL BR",
    5: "FL FR FC BL BR",
    6: "FL FR FC LFE BL BR",
    7: "FL FR FC LFE BC SL SR",
    8: "FL FR FC LFE BL BR SL SR",
}


def to_stereo(samples: Samples, speakers: Sequence[str]) -> Samples:
    """Mix [channel, n], whose channels have FFmpeg's speaker names, to [2, n]."""
    if len(samples) == 2:
        return samples
    if len(samples) == 1:
        return np.repeat(samples, 2, axis=0)
    mixed: Samples = np.einsum("sc,cn->sn", _matrix(speakers), samples)
    return mixed


def _matrix(speakers: Sequence[str]) -> Samples:
    """ITU-R BS.775 weights, scaled down so that full-scale channels cannot clip."""
    if not (_LEFT | _RIGHT).intersection(speakers):
        count = len(speakers)
        speakers = _USUAL.get(count, "FL FR " * count).split()[:count]
    weights = np.array([_weights(speaker) for speaker in speakers]).T
    return np.asarray(weights / weights.sum(axis=1).max(), np.float32)


def _weights(speaker: str) -> tuple[float, float]:
    level = 1.0 if speaker in _FRONT else _HALF_POWER
    if speaker in _LEFT:
        return level, 0.0
    if speaker in _RIGHT:
        return 0.0, level
    if speaker.startswith("LFE"):
        return 0.0, 0.0
    return (_HALF_POWER, _HALF_POWER) if speaker == "FC" else (0.5, 0.5)
