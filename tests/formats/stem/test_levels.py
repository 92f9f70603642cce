import numpy as np
import pytest

from stemsep.cache.stems import StoreEntry
from stemsep.formats.stem.levels import measure
from stemsep.formats.stem.tracks import StoredTracks


def test_each_track_s_peak_and_loudest_stretch_are_found(tmp_path, monkeypatch):
    monkeypatch.setattr("stemsep.formats.stem.levels.STRETCH", 100)
    monkeypatch.setattr("stemsep.formats.stem.levels.BLOCK", 200)
    tracks = np.zeros((5, 2, 300), np.float32)
    tracks[1, 0, 7], tracks[2, 1, 250], tracks[4, :, 100:200] = 0.5, -0.95, 0.25
    levels = measure(StoredTracks.of_streams(StoreEntry(tmp_path), tracks[:, None]))
    assert levels.peak == pytest.approx(0.95)
    assert levels.peaks == pytest.approx([0, 0.5, 0.95, 0, 0.25])
    assert levels.loudness == pytest.approx([0, 0.5 / 200**0.5, 0.95 / 200**0.5, 0, 0.25])
