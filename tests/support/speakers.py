"""The real playback process, with a sound device that appends what it is sent to a file."""

import sys
import time
from pathlib import Path

from stemsep.errors import StemsepError
from stemsep_gui.sound.server import serve

BUFFER = 2048  # frames


class Recorder:
    """It is plugged in as long as its file's folder exists."""

    def __init__(self, path):
        self.path = path

    def check(self):
        if not self.path.parent.exists():
            raise StemsepError("No sound device was found.")

    def open(self, sample_rate):
        self.check()
        self.rate, self.empty_at = sample_rate, 0

    def room(self):
        self.check()
        queued = min(max(round((self.empty_at - time.monotonic()) * self.rate), 0), BUFFER)
        return BUFFER - queued, queued

    def write(self, samples):
        self.empty_at = max(self.empty_at, time.monotonic()) + samples.shape[1] / self.rate
        with self.path.open("ab") as file:
            file.write(samples.T.tobytes())

    def close(self):
        pass


if __name__ == "__main__":
    serve(Recorder(Path(sys.argv[1])))
