from itertools import pairwise

import numpy as np
import pytest

from stemsep.cache.stems import MIX, StoreEntry
from stemsep.engine.resample import resample
from stemsep.formats.stem.tracks import StoredTracks


@pytest.mark.parametrize("rate", [8000, 22050, 44100, 44101, 48000, 192000])
def test_spans_that_are_read_apart_join_to_the_converted_stream(tmp_path, rate):
    entry = StoreEntry(tmp_path)
    parts = np.random.default_rng(0).normal(0, 0.1, (4, 2, 3 * rate + 7)).astype(np.float32)
    entry.fill([MIX, "drums", "bass", "vocals"], [parts])
    tracks = StoredTracks.of_separation(entry, rate)
    edges = [-2112, -5, 1, 50_001, 100_000, tracks.frames]
    other = np.hstack([tracks.read(3, *span) for span in pairwise(edges)])
    whole = resample([parts[0] - parts[1:].sum(axis=0)], rate, 44100, tracks.frames)
    assert not other[:, :2112].any()
    settled = 1000  # a stream's first frames lack the ringing that came before them
    expected = np.hstack(list(whole))[:, settled:]
    np.testing.assert_allclose(other[:, 2112 + settled :], expected, atol=1e-5)
