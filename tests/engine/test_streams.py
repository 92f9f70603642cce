import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stemsep.engine.resample import resample, resampled_frames
from stemsep.engine.segments import cut, overlap_add
from stemsep_models.htdemucs.cutting import DemucsCutting
from tests.support.signals import match_db, music


def in_blocks(signal, size):
    return (signal[..., start : start + size] for start in range(0, signal.shape[-1], size))


@given(
    frames=st.integers(1, 600),
    length=st.integers(20, 90),
    overlap=st.floats(0, 0.95),
    delays=st.lists(st.integers(0, 200), min_size=1, max_size=3),
    block=st.integers(1, 700),
)
def test_cutting_and_adding_gives_the_signal_back(frames, length, overlap, delays, block):
    signal = music(frames)
    grid = DemucsCutting(frames, length, max(int((1 - overlap) * length), 1), tuple(delays))

    def faded():
        for segment, part in cut(in_blocks(signal, block), grid):
            kept = grid.kept(segment, grid.network_input(segment, part))
            yield segment, kept * grid.fade(segment)

    result = np.concatenate(list(overlap_add(faded(), grid)), axis=1)
    np.testing.assert_allclose(result, signal, atol=1e-6)


@given(frames=st.integers(1, 600), block=st.integers(1, 700))
def test_segments_do_not_depend_on_the_block_size(frames, block):
    signal, grid = music(frames), DemucsCutting(frames, 64, 48, (0, 21), mean=7)
    padded = np.pad(signal, [(0, 0), (100, 100)], constant_values=7)
    for segment, part in cut(in_blocks(signal, block), grid):
        start = 100 + segment.start - (64 - (segment.stop - segment.start)) // 2
        samples = grid.network_input(segment, part)
        np.testing.assert_array_equal(samples, padded[:, start : start + 64] - 7)


@given(
    frames=st.integers(1, 5000),
    block=st.integers(7, 6000),
    rate=st.sampled_from([8000, 11025, 32000, 48000, 96000, 192000]),
)
def test_resampling_has_an_exact_length_whatever_the_block_size(frames, block, rate):
    signal, inner = music(frames, rate), resampled_frames(frames, rate, 44100)

    def there_and_back(size):
        there = list(resample(in_blocks(signal, size), rate, 44100, inner))
        assert sum(part.shape[1] for part in there) == inner
        return np.concatenate(list(resample(there, 44100, rate, frames)), axis=1)

    assert there_and_back(block).shape == signal.shape
    np.testing.assert_allclose(there_and_back(block), there_and_back(frames), atol=1e-6)


@pytest.mark.parametrize("rate", [8000, 48000, 192000])
def test_resampling_adds_no_delay(rate):
    def tone(rate):
        return np.sin(2 * np.pi * 1000 * np.arange(rate) / rate).astype(np.float32)[None]

    result = np.concatenate(list(resample([tone(rate)], rate, 44100, 44100)), axis=1)
    assert match_db(tone(44100)[:, 2000:-2000], result[:, 2000:-2000]) > 100


def test_stems_are_resampled_together_as_each_is_alone():
    stems = np.random.default_rng(0).normal(0, 0.1, (3, 2, 5000)).astype(np.float32)

    def converted(signal):
        return np.concatenate(list(resample(in_blocks(signal, 700), 44100, 48000, 5443)), axis=-1)

    np.testing.assert_array_equal(converted(stems), list(map(converted, stems)))
