"""The system's default sound output."""

import os

import numpy as np
from PyQt6.QtCore import QCoreApplication, QIODevice
from PyQt6.QtMultimedia import QAudio, QAudioFormat, QAudioSink, QMediaDevices

from stemsep.errors import StemsepError
from stemsep_models import Samples

# Seconds. It is how long this process may be kept waiting, and how late a change is heard.
BUFFER = 0.05
FRAME_BYTES = 8


class Speakers:
    def __init__(self) -> None:
        # Qt's own choice leaves PulseAudio too little in hand while the CPU is busy.
        os.environ.setdefault("PULSE_LATENCY_MSEC", "40")
        self._app = QCoreApplication([])
        self._devices = QMediaDevices()  # keeps the list of outputs current
        self._sink: QAudioSink | None = None
        self._stream: QIODevice | None = None

    def check(self) -> None:
        self._app.processEvents()
        if QMediaDevices.defaultAudioOutput().isNull():
            raise StemsepError("No sound device was found.")

    def open(self, sample_rate: int) -> None:
        self.check()
        layout = QAudioFormat()
        layout.setSampleRate(sample_rate)
        layout.setChannelCount(2)
        layout.setSampleFormat(QAudioFormat.SampleFormat.Float)
        self._sink = QAudioSink(QMediaDevices.defaultAudioOutput(), layout)
        self._sink.setBufferSize(round(BUFFER * sample_rate) * FRAME_BYTES)
        self._stream = self._sink.start()
        if self._stream is None:
            raise StemsepError(f"The sound device is busy, or cannot play at {sample_rate} Hz.")

    def room(self) -> tuple[int, int]:
        """The frames that can be written now, and those that wait to be played."""
        self._app.processEvents()
        if self._sink is None or self._sink.state() == QAudio.State.StoppedState:
            raise StemsepError("The sound device has gone away.")
        free = self._sink.bytesFree()
        return free // FRAME_BYTES, (self._sink.bufferSize() - free) // FRAME_BYTES

    def write(self, samples: Samples) -> None:
        assert self._stream is not None
        self._stream.write(np.clip(samples.T, -1, 1).tobytes())

    def close(self) -> None:
        if self._sink is not None:
            self._sink.reset()
        self._sink = self._stream = None
