"""The library's front door."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from stemsep.audio.decode.source import MAX_RATE, MIN_RATE
from stemsep.engine.engine import Engine, Request
from stemsep.engine.mix import Mix
from stemsep.engine.models import select_networks
from stemsep.errors import StemsepError, UsageError
from stemsep.jobs.inputs.tracks import Track
from stemsep.jobs.job import Job, Result
from stemsep.jobs.plan import plan
from stemsep.jobs.run import run_job
from stemsep.progress import OnProgress, Watcher
from stemsep.settings.file import Settings
from stemsep.settings.options import Output, Runtime, Separation
from stemsep_models import Samples


class Separator:
    """Keeps a model and its worker loaded until it is closed.

    `notify` gets one-line messages, such as the back end in use and why a better one is not.
    Without it they go to the logger `stemsep`, as warnings.
    """

    def __init__(
        self,
        separation: Separation | None = None,
        runtime: Runtime | None = None,
        *,
        notify: Callable[[str], None] | None = None,
    ) -> None:
        self._separation = separation or Separation()
        self._engine = Engine(runtime or Runtime(), notify or logging.getLogger("stemsep").warning)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    def separate_file(
        self,
        path: str | os.PathLike[str],
        folder: str | os.PathLike[str] = "separated",
        output: Output | None = None,
        *,
        force: bool = False,
        progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> Result:
        """Write a file's stems below `folder`, unless they are there already.

        `force` redoes them, and replaces what is in their way. Raises StemsepError, or Cancelled.
        """
        watcher = Watcher(progress, cancel)
        settings = Settings(
            out=Path(folder), separation=self._separation, output=output or Output()
        )
        tracks = [Track(Path(path), named=True)]
        (step,) = plan(tracks, settings, self._engine.models, watcher, force=force)
        if isinstance(step, Job):
            return run_job(step, self._engine, watcher)
        if step.error:
            raise StemsepError(step.error)
        return step

    def separate_array(
        self,
        audio: ArrayLike,
        sample_rate: int,
        *,
        progress: OnProgress | None = None,
        cancel: Event | None = None,
    ) -> dict[str, Samples]:
        """Split float samples [2, time], [1, time] or [time] into stems of the same shape."""
        samples = _checked(audio, sample_rate)
        watcher = Watcher(progress, cancel)
        model = self._engine.models.load(self._separation.model, watcher)
        model = select_networks(model, model.stems, self._separation.residual)
        self._engine.chain.start(model.networks)
        mix = Mix.from_array(np.broadcast_to(samples, (2, samples.shape[-1])), int(sample_rate))
        stems, position = np.empty((len(model.stems), *samples.shape), np.float32), 0
        with closing(
            self._engine.separate(Request(mix, model, self._separation, watcher))
        ) as blocks:
            for block in blocks:
                start, position = position, position + block.shape[-1]
                if samples.shape[:-1] != (2,):
                    block = block.mean(axis=1, keepdims=samples.ndim == 2)
                stems[..., start:position] = block
        return dict(zip(model.stems, stems, strict=True))


def _checked(audio: ArrayLike, sample_rate: int) -> Samples:
    samples = np.asarray(audio)
    if samples.dtype.kind != "f":
        raise UsageError(f"Audio must be floats with a full scale of 1, not {samples.dtype}.")
    if samples.ndim == 0 or samples.shape[:-1] not in ((), (1,), (2,)) or not samples.size:
        raise UsageError(
            f"Audio must be shaped [2, time], [1, time] or [time], not {samples.shape}."
        )
    if not (np.abs([samples.min(), samples.max()]) <= np.finfo(np.float32).max).all():
        raise UsageError("Audio must not hold NaN or infinite samples, as float32.")
    if not MIN_RATE <= sample_rate <= MAX_RATE or sample_rate != int(sample_rate):
        raise UsageError(
            f"The sample rate must be a whole number from {MIN_RATE} to {MAX_RATE} Hz, "
            f"not {sample_rate}."
        )
    return samples.astype(np.float32, copy=False)
