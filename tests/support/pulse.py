"""A private PulseAudio server with a null sink, and a recording of what that sink plays."""

import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

RATE = 44100


@contextmanager
def null_sink():
    """Gives the value for PULSE_SERVER."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        modules = [
            f"module-null-sink sink_name=null rate={RATE} format=float32le norewinds=1",
            f"module-native-protocol-unix socket={socket} auth-anonymous=1",
        ]
        command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
        environment = {"HOME": folder, "XDG_RUNTIME_DIR": folder, "PATH": "/usr/bin:/bin"}
        with subprocess.Popen(
            [*command, *(f"--load={each}" for each in modules)],
            env=environment,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # as on a desktop, where it has its own share of the CPU
        ) as server:
            try:
                while not socket.exists():
                    assert server.poll() is None, "PulseAudio did not start"
                    time.sleep(0.02)
                yield f"unix:{socket}"
            finally:
                server.terminate()


class Recording:
    def __init__(self, server):
        layout = [f"--rate={RATE}", "--format=float32le", "--channels=2", "--latency-msec=5"]
        command = ["parec", f"--server={server}", "--device=null.monitor", *layout]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True)
        self._data = bytearray()
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._reader.join()
        self._process.communicate()

    @property
    def frames(self):
        return len(self._data) // 8

    def samples(self, start=0):
        """[2, time]"""
        data = self._data[8 * start : 8 * self.frames]
        return np.frombuffer(data, np.float32).reshape(-1, 2).T

    def _read(self):
        while piece := self._process.stdout.read1():
            self._data += piece
