"""Reads Stem files with PyAV alone."""

import tempfile
from pathlib import Path

import av
import numpy as np

from stemsep.cache.stems import StoreEntry
from stemsep.formats.stem import writer
from stemsep.formats.stem.tracks import StoredTracks
from stemsep.progress import Monitor

PRIMING = 2112


def raw_tracks(path):
    """All that a decoder gives, priming and padding too, as floats [track, 2, time]."""
    tracks = []
    for index in range(5):
        with av.open(str(path)) as container:
            assert container.streams.audio[index].codec_context.sample_rate == 44100
            samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=index)])
        tracks.append(
            samples / -np.iinfo(samples.dtype).min if samples.dtype.kind == "i" else samples
        )
    return np.array(tracks)


def tracks_of(path, frames):
    return raw_tracks(path)[..., PRIMING : PRIMING + frames]


def write_stem_file(path, streams, format):
    """From five streams of blocks [2, n]. Gives the peak after AAC."""
    with tempfile.TemporaryDirectory() as folder:
        tracks = StoredTracks.of_streams(StoreEntry(Path(folder)), streams)
        return writer.write_stem_file(path, tracks, format, Monitor())
