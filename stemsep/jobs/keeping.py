"""Runs tracks through kept entries, so that they play as they grow and are separated only once."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from threading import Lock

from stemsep.engine.engine import Engine
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.jobs.disks import require_writable, write_errors
from stemsep.jobs.inputs.tracks import Track
from stemsep.jobs.job import Job, Result
from stemsep.jobs.plan import Step, plan
from stemsep.jobs.run import export_entry, foresee
from stemsep.jobs.separate import Separated, fill_entry
from stemsep.progress import Progress, Watcher
from stemsep.settings.file import Settings
from stemsep.store import stem_cache
from stemsep.store.fingerprint import Fingerprint, fingerprint_source
from stemsep.store.stems import MIX, StoreEntry
from stemsep.system.locks import POLL


@dataclass(frozen=True)
class Order:
    track: Track
    settings: Settings
    watcher: Watcher
    on_entry: Callable[[str], None]  # gets the kept entry's name, as soon as it can be played
    force: bool = False


class Keeper:
    """Several threads may share it, so that one track is written while the next is separated."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._writing = Lock()

    def run(self, order: Order) -> Result:
        """The result is "done" or "skipped"; a failure is raised."""
        step = self._plan(order)
        if isinstance(step, Job):
            step = foresee(step)
        result = self._do(step, order) if isinstance(step, Job) else step
        if result.status == "failed":
            raise StemsepError(result.error)
        return result

    def _plan(self, order: Order) -> Step:
        models = self._engine.models
        return plan([order.track], order.settings, models, order.watcher, force=order.force)[0]

    def _do(self, job: Job, order: Order) -> Result:
        require_writable(job.folder)
        source = fingerprint_source(job.source, order.watcher.cancel)
        recipe = json.dumps([source.audio, job.weights, asdict(job.separation)], sort_keys=True)
        entry = stem_cache.kept_entry(hashlib.sha256(recipe.encode()).hexdigest()[:24])
        with write_errors(entry.folder), stem_cache.holding(entry, order.watcher.cancel):
            if not stem_cache.is_finished(entry):
                self._fill(entry, job, order)
            order.on_entry(entry.folder.name)
            return self._export(entry, _contents(entry, source), order)

    def _fill(self, entry: StoreEntry, job: Job, order: Order) -> None:
        stems = self._engine.models.load(job.separation.model, order.watcher).stems

        def follow(progress: Progress) -> None:
            if progress.stage == "separate" and not progress.done:  # the mix is now decoded
                frames = entry.frames(MIX)
                rate = round(frames / progress.total)
                stem_cache.write_manifest(
                    entry, stems=stems, sample_rate=rate, frames=frames, finished=False
                )
                order.on_entry(entry.folder.name)
            order.watcher.report(progress.stage, progress.done, progress.total)

        track = fill_entry(entry, job, self._engine, Watcher(follow, order.watcher.cancel))
        facts = {key: value for key, value in asdict(track).items() if key != "source"}
        stem_cache.write_manifest(entry, **facts, frames=entry.frames(MIX), finished=True)

    def _export(self, entry: StoreEntry, track: Separated, order: Order) -> Result:
        while not self._writing.acquire(timeout=POLL):
            raise_if_cancelled(order.watcher.cancel)
        try:
            # Planned again, since the track before it may have taken the same names meanwhile.
            step = self._plan(order)
            return (
                export_entry(entry, track, step, order.watcher) if isinstance(step, Job) else step
            )
        finally:
            self._writing.release()


def _contents(entry: StoreEntry, source: Fingerprint) -> Separated:
    manifest = stem_cache.read_manifest(entry) or {}
    return Separated(
        source=source,
        sample_rate=manifest["sample_rate"],
        depth=manifest["depth"],
        stems=tuple(manifest["stems"]),
        backends=manifest["backends"],
        warnings=manifest["warnings"],
    )
