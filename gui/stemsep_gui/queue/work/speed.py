"""How fast separation goes."""

import time
from collections import deque

MEMORY = 30.0  # seconds; short enough to notice a move from the CPU to the GPU


class SpeedMeter:
    def __init__(self) -> None:
        self.speed: float | None = None  # seconds of audio in a second
        self._marks: deque[tuple[float, float]] = deque()

    def restart(self) -> None:
        """For a new track, and after a pause."""
        self._marks.clear()

    def mark(self, done: float) -> None:
        now = time.monotonic()
        while len(self._marks) > 1 and now - self._marks[1][0] > MEMORY:
            self._marks.popleft()
        self._marks.append((now, done))
        then, before = self._marks[0]
        if done > before and now - then > 0.2:
            self.speed = (done - before) / (now - then)

    def seconds_for(self, audio: float) -> float | None:
        return audio / self.speed if self.speed else None
