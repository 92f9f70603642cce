"""Plans and runs tracks for a command, and shows how it goes."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from stemsep.app.session import (
    Estimate,
    Listener,
    Session,
    Step,
    Track,
    size_text,
    spare_memory_on_few_cores,
)
from stemsep.cli import results as tell
from stemsep.cli.console import say
from stemsep.cli.display import BatchDisplay, Display
from stemsep.cli.garbage import few_collections
from stemsep.cli.interrupts import interruptible
from stemsep.errors import STOPPING
from stemsep.outputs.job import Job, Result
from stemsep.progress import Monitor
from stemsep.settings.options import Settings

Finish = Callable[[list[Result]], list[Result]]


@dataclass(frozen=True)
class Run:
    """A session, and the flags that say how a command uses it."""

    session: Session
    settings: Settings
    force: bool = False
    dry_run: bool = False
    as_json: bool = False
    verbose: bool = False

    def process(self, tracks: Sequence[Track], finish: Finish | None = None) -> bool:
        """Separates the tracks, or shows a dry run. Returns whether any track failed."""
        results = (self._preview if self.dry_run else self._separate)(tracks, finish)
        return any(result.status == "failed" for result in results)

    def plan(self, tracks: Sequence[Track]) -> list[Step]:
        with Display(self.settings.separation.model) as display, few_collections():
            plan = partial(self.session.plan, tracks, self.settings, force=self.force)
            return interruptible(lambda cancel: plan(Monitor(display, cancel)))

    def _separate(self, tracks: Sequence[Track], finish: Finish | None) -> list[Result]:
        """One result for each track, in their order. Raises what stops the whole run.

        `finish` may update the tracks that were skipped, so their rows wait for it.
        """
        steps: list[Step] = []
        results: list[Result] = []
        try:
            steps = self.plan(tracks)
            try:
                self._run(steps, results, holds_skipped=finish is not None)
                results = finish(results) if finish else results
            finally:
                for result in (each for each in results if finish and each.status == "skipped"):
                    self._tell(result, "", len(steps))
        except STOPPING as error:
            if self.as_json:
                reported = {result.input for result in results}
                settled = {step.input: step for step in steps if isinstance(step, Result)}
                for path in (track.path for track in tracks if track.path not in reported):
                    failed = Result(input=path, status="failed", error=str(error))
                    tell.print_json(settled.get(path, failed))
            raise
        finally:
            if len(tracks) > 1 and results:
                tell.summary(results, len(tracks))
        return results

    def _preview(self, tracks: Sequence[Track], finish: Finish | None) -> list[Result]:
        """Show the plan, and return the results that are known without running it."""
        steps = interruptible(partial(self.session.dry_run, self.plan(tracks)))
        if finish:
            steps = _foreseen(steps, finish)
        for step in steps:
            tell.print_step(step, self.as_json)
        jobs = [step for step in steps if isinstance(step, Job)]
        results = [step for step in steps if isinstance(step, Result)]
        failed = sum(result.status == "failed" for result in results)
        size, warning, _ = self._estimate(jobs)
        counts = Counter(tell.VERBS[job.expected().outcome] for job in jobs)
        updated = sum(result.outcome == "updated" for result in results)
        counts += Counter(update=updated)
        parts = [f"{counts.pop('separate', 0)} to separate (about {size_text(size)})"]
        parts += [f"{count} to {verb}" for verb, count in counts.items()]
        parts += [f"{len(results) - failed - updated} to skip", f"{failed} that would fail"]
        say(f"{', '.join(parts)}. Nothing was written.")
        if warning:
            say(warning, "warning")
        return results

    def _run(self, steps: Sequence[Step], results: list[Result], *, holds_skipped: bool) -> None:
        jobs = [step for step in steps if isinstance(step, Job)]
        seconds = None
        spare_memory_on_few_cores()
        self.session.start_networks(jobs)
        if len(jobs) > 1:
            _, warning, seconds = self._estimate(jobs)
            if warning:
                say(warning, "warning")
        with BatchDisplay([job.source for job in jobs], seconds) as display:

            def finished(result: Result) -> None:
                results.append(result)
                place = display.finish(result.input, bool(result.backends))
                if not (holds_skipped and result.status == "skipped"):
                    with display.paused() if self.as_json else nullcontext():
                        self._tell(result, place, len(steps))

            listener = Listener(finished, lambda job, now: display.update(job.source, now))
            list(self.session.run(steps, listener))

    def _tell(self, result: Result, place: str, total: int) -> None:
        if self.as_json:
            tell.print_json(result)
        if result.is_news or self.verbose or total == 1:
            tell.report(result, place)

    def _estimate(self, jobs: Sequence[Job]) -> Estimate:
        return interruptible(partial(self.session.estimate, jobs, self.settings.out))


def _foreseen(steps: Sequence[Step], finish: Finish) -> list[Step]:
    """The steps, with what `finish` would make of the tracks whose files are finished."""
    known = {
        index: step.expected() if isinstance(step, Job) else step
        for index, step in enumerate(steps)
        if isinstance(step, Result) or step.updates
    }
    known = dict(zip(known, finish(list(known.values())), strict=True))
    return [known.get(index, step) for index, step in enumerate(steps)]
