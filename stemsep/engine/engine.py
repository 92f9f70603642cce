"""Separates a mix: resample, cut, network, overlap-add, resample back, residual."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from threading import Event, Lock

import numpy as np

from stemsep.backends.chain import MAX_WIDTH, Chain
from stemsep.engine.mix import Mix
from stemsep.engine.models import Models, model_errors, residual_stem
from stemsep.engine.ordered import in_order
from stemsep.engine.resample import resample, resampled_frames
from stemsep.engine.segments import Grid, Segment, cut, overlap_add
from stemsep.errors import raise_if_cancelled
from stemsep.progress import Watcher
from stemsep.settings.options import Runtime, Separation
from stemsep.system.locks import POLL
from stemsep_models import Model, Samples

MAX_SHIFT = 0.5  # seconds


@dataclass
class Request:
    """One mix on its way through the engine."""

    mix: Mix
    model: Model
    separation: Separation
    watcher: Watcher
    backends: Counter[str] = field(default_factory=Counter)  # filled in: segments run on each


class Engine:
    """Keeps models and workers loaded from track to track. Several threads may share it."""

    def __init__(self, runtime: Runtime, notify: Callable[[str], None]) -> None:
        self.chain = Chain(runtime, notify)
        self.models = Models(runtime.repo)
        # Tracks take the network in turn. The next one starts while the last one drains.
        self._turn = Lock()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.chain.close()

    def separate(self, request: Request) -> Generator[Samples, None, None]:
        """Give blocks [stem, 2, time] at the mix's rate, as long as the mix in all."""
        mix, model, separation = request.mix, request.model, request.separation
        passes = max(separation.shifts, 1)
        grid = Grid(
            frames=resampled_frames(mix.frames, mix.sample_rate, model.sample_rate),
            length=model.segment_length,
            stride=int((1 - separation.overlap) * model.segment_length),
            delays=tuple(int(MAX_SHIFT * model.sample_rate) * i // passes for i in range(passes)),
        )
        stop = Event()
        with (
            ThreadPoolExecutor(MAX_WIDTH + 1, "segment") as pool,
            closing(self._tasks(request, grid, stop)) as tasks,
        ):
            try:
                results = in_order(tasks, pool, lambda: self.chain.width, request.watcher.cancel)
                blocks = overlap_add(results, grid)
                blocks = resample(blocks, model.sample_rate, mix.sample_rate, mix.frames)
                if separation.residual != "none":
                    blocks = _with_residual(blocks, mix, model.stems.index(residual_stem(model)))
                yield from _reported(blocks, request)
            finally:
                stop.set()

    def _tasks(
        self, request: Request, grid: Grid, stop: Event
    ) -> Generator[Callable[[], tuple[Segment, Samples]], None, None]:
        mix = request.mix
        blocks = resample(mix.blocks(), mix.sample_rate, request.model.sample_rate, grid.frames)
        while not self._turn.acquire(timeout=POLL):
            raise_if_cancelled(request.watcher.cancel)
        try:
            request.watcher.report("separate", 0, mix.frames / mix.sample_rate)
            for segment, samples in cut(blocks, grid, mix.level.mean):
                yield partial(self._run_segment, request, grid, segment, samples, stop)
        finally:
            self._turn.release()

    def _run_segment(
        self, request: Request, grid: Grid, segment: Segment, samples: Samples, stop: Event
    ) -> tuple[Segment, Samples]:
        model, level = request.model, request.mix.level
        kept = slice(grid.lead(segment), grid.lead(segment) + segment.stop - segment.start)
        stems = np.zeros((len(model.stems), 2, kept.stop - kept.start), np.float32)
        # Digital silence stays silence, and costs nothing.
        if not samples[:, kept.start + max(-segment.start, 0) : kept.stop].any():
            return segment, stems
        normalized = (samples - level.mean) / level.deviation
        for network, shares in zip(model.networks, model.shares, strict=True):
            with model_errors():
                estimate, backend = self.chain.run(network, normalized, stop)
            request.backends[backend] += 1
            for index in np.flatnonzero(shares):
                restored = estimate[index, :, kept] * level.deviation + level.mean
                stems[index] += shares[index] * restored
        stems *= grid.fade(segment)
        return segment, stems


def _with_residual(blocks: Iterable[Samples], mix: Mix, target: int) -> Iterator[Samples]:
    position = 0
    for stems in blocks:
        start, position = position, position + stems.shape[-1]
        stems[target] = 0
        stems[target] = mix.read(start, position) - stems.sum(axis=0)
        yield stems


def _reported(blocks: Iterable[Samples], request: Request) -> Iterator[Samples]:
    done, rate = 0, request.mix.sample_rate
    for block in blocks:
        yield block
        done += block.shape[-1]
        request.watcher.report("separate", done / rate, request.mix.frames / rate)
