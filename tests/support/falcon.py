"""Ground truth: "Falcon 69" by The Easton Ellises (CC BY-NC-SA), read from the stempeg package."""

from importlib.metadata import distribution

import av
import numpy as np

STEMS = ("drums", "bass", "other", "vocals")


def falcon():
    """The mix, and the true stems by name, as [2, frames] at 44.1 kHz."""
    name = "stempeg/data/The Easton Ellises - Falcon 69.stem.mp4"
    tracks = []
    for index in range(5):
        with av.open(str(distribution("stempeg").locate_file(name))) as file:
            tracks.append(np.hstack([frame.to_ndarray() for frame in file.decode(audio=index)]))
    return tracks[0], dict(zip(STEMS, tracks[1:], strict=True))
