"""Separates a mix: resample, cut, network, overlap-add, resample back, residual."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import TypeVar

import numpy as np

from stemsep.backends.chain import MAX_WIDTH, Chain
from stemsep.engine.long_waits import LongWaits
from stemsep.engine.mix import Mix, reported
from stemsep.engine.models import Models, model_errors, takes_remainder
from stemsep.engine.ordered import in_order
from stemsep.engine.resample import resample, resampled_frames
from stemsep.engine.segments import Backlog, cut, overlap_add
from stemsep.engine.turns import Turns
from stemsep.progress import Monitor
from stemsep.settings.options import Runtime, Separation
from stemsep_models import Model, Samples, Stage
from stemsep_models.cutting import Cutting, Segment, TrackToCut
from stemsep_models.model import Network

Task = TypeVar("Task")


@dataclass
class Request:
    """A mix to separate, with its model and settings."""

    mix: Mix
    model: Model
    separation: Separation
    monitor: Monitor
    on_turn: Callable[[], None] = lambda: None  # called once the network is this mix's
    place: float = 0.0  # of the mixes that wait for it, the lowest goes first
    backends: Counter[str] = field(default_factory=Counter)  # filled in: segments run on each


class Engine:
    """Keeps models and workers loaded from track to track. Several threads may share it."""

    def __init__(self, runtime: Runtime, notify: Callable[[str], None]) -> None:
        self.chain = Chain(runtime, notify)
        self.models = Models(runtime.repo, runtime.config)
        self._long_waits = LongWaits(self.chain, notify)
        # Tracks take the network in turn. The next one starts while the last one drains.
        self._turns = Turns()

    def close(self) -> None:
        self.chain.close()

    def separate(self, request: Request) -> Generator[Samples, None, None]:
        """Separate the mix into blocks [stem, 2, time], with its rate and its total length."""
        mix, model, separation = request.mix, request.model, request.separation
        frames = resampled_frames(mix.frames, mix.sample_rate, model.sample_rate)
        # The default overlap is Demucs's, and stands for whatever is a model's own.
        overlap = None if separation.overlap == Separation.overlap else separation.overlap
        # A model adds the mean back to every stem, so an offset is taken out before it instead.
        mean = mix.level.mean if mix.level.offset is None else 0.0
        track = TrackToCut(frames, mean, mix.level.deviation, overlap, separation.shifts)
        with ThreadPoolExecutor(MAX_WIDTH + 1, "segment") as pool, ExitStack() as on_exit:
            run = _Run(self.chain, self._turns, request, track, pool, on_exit)
            on_exit.callback(run.stop.set)
            pool.submit(self._long_waits.announce, model, track, run.stop)
            blocks = resample(mix.blocks(), mix.sample_rate, model.sample_rate, frames)
            blocks = run.stages(model.stages, blocks)
            blocks = resample(blocks, model.sample_rate, mix.sample_rate, mix.frames)
            if takes_remainder(model, separation.residual):
                blocks = _with_residual(blocks, mix, model.stems.index(model.residual_stem))
            yield from reported(blocks, request.monitor, "separate", mix.sample_rate, mix.frames)


@dataclass
class _Run:
    """Runs one request through its model's stages, at the model's rate."""

    chain: Chain
    turns: Turns
    request: Request
    track: TrackToCut  # a later stage goes by the mix's level too, so that it need not wait
    pool: Executor
    on_exit: ExitStack
    stop: Event = field(default_factory=Event)

    def stages(self, stages: Sequence[Stage], blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Run the first stage, and add the stems that later stages find in what it leaves."""
        if len(stages) == 1:
            return self._stage(stages[0], blocks)
        heard, found = Backlog(), Backlog()
        first = found.keeping(self._stage(stages[0], heard.keeping(blocks)))
        rest = (heard.take(stems.shape[-1]) - stems.sum(axis=0) for stems in first)
        return (stems + found.take(stems.shape[-1]) for stems in self.stages(stages[1:], rest))

    def _stage(self, stage: Stage, blocks: Iterable[Samples]) -> Iterator[Samples]:
        cutting = stage.networks[0].cutting(self.track)
        tasks = (partial(self._segment, stage, cutting, *each) for each in cut(blocks, cutting))
        if stage is self.request.model.stages[0]:
            tasks = self.on_exit.enter_context(closing(self._in_turn(tasks)))
        results = in_order(tasks, self.pool, lambda: self.chain.width, self.request.monitor.cancel)
        return overlap_add(results, cutting)

    def _in_turn(self, tasks: Iterable[Task]) -> Generator[Task, None, None]:
        mix, monitor = self.request.mix, self.request.monitor
        with self.turns.taking(self.request.place, monitor.cancel):
            self.request.on_turn()
            monitor.report("separate", 0, mix.frames / mix.sample_rate)
            yield from tasks

    def _segment(
        self, stage: Stage, cutting: Cutting, segment: Segment, part: Samples
    ) -> tuple[Segment, Samples]:
        model = self.request.model
        names = model.stems
        shape = len(names), 2, segment.stop - segment.start
        # Digital silence stays silence, and costs nothing.
        first, _ = cutting.span(segment)
        if not part[:, max(segment.start - first, 0) : max(segment.stop - first, 0)].any():
            return segment, np.zeros(shape, np.float32)
        offset = self.request.mix.level.offset if stage is model.stages[0] else None
        samples = cutting.network_input(segment, part if offset is None else part - offset)
        fade = cutting.fade(segment)

        def faded(network: Network, shares: Samples) -> Samples:
            with model_errors():
                estimate, backend = self.chain.run(network, samples, self.stop)
            self.request.backends[backend] += 1
            found = cutting.kept(segment, estimate)
            for stem, share in zip(found, shares, strict=True):
                stem *= fade if share == 1 else share * fade
            return found

        if stage.stems == names and len(stage.networks) == 1:  # its answer is all that is needed
            stems = faded(stage.networks[0], stage.shares[0])
        else:
            stems = np.zeros(shape, np.float32)
            for found in map(faded, stage.networks, stage.shares):
                for name, stem in zip(stage.stems, found, strict=True):
                    stems[names.index(name)] += stem
        if offset is not None:
            stems[names.index(model.residual_stem)] += offset * fade
        return segment, stems


def _with_residual(blocks: Iterable[Samples], mix: Mix, target: int) -> Iterator[Samples]:
    position = 0
    for stems in blocks:
        start, position = position, position + stems.shape[-1]
        stems[target] = mix.read(start, position)
        for index in range(len(stems)):
            if index != target:
                stems[target] -= stems[index]
        yield stems
