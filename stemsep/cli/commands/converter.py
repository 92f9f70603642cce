"""Runs a conversion of playlists for a command, and says how it went."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from stemsep.app import libraries
from stemsep.app.linking import Linking, LinkReport
from stemsep.app.session import Track
from stemsep.cli.batch import Run
from stemsep.cli.console import say
from stemsep.cli.garbage import few_collections
from stemsep.cli.interrupts import interruptible
from stemsep.errors import counted
from stemsep.outputs.job import Result


def export(run: Run, conversion: libraries.Conversion) -> bool:
    """Separates the tracks and writes their playlists. Returns whether anything failed."""
    say(conversion.heading())
    report = None

    def write(results: list[Result]) -> libraries.Updates:
        nonlocal report
        if any(result.outputs for result in results):
            report = interruptible(partial(conversion.write, results, dry_run=run.dry_run))
        return report.updates if report else {}

    failed = _separate(run, conversion.tracks, write)
    if run.dry_run or not report:
        return failed
    _tell(run, report.to_json(), report.errors, [*report.gaps(), *report.warnings])
    for line in report.steps(whole_path=True):
        say(line)
    return failed or bool(report.errors)


def link(run: Run, conversion: libraries.Conversion, folder: Path | None) -> bool:
    """Separates the tracks and links their stems in Traktor. Returns whether anything failed."""
    say("Linked stems are experimental: they have not been tried in Traktor.", "warning")
    linking, report = Linking(conversion, folder), LinkReport()

    def write(results: list[Result]) -> libraries.Updates:
        nonlocal report
        report = interruptible(partial(linking.link, results, dry_run=run.dry_run))
        return report.updates

    failed = _separate(run, linking.tracks, write)
    if run.dry_run:
        return failed
    _tell(run, asdict(report), report.errors, report.warnings)
    say(f"Linked stems to {counted(report.tracks, 'track')}, in {linking.folder}.")
    if report.backup:
        say(f"The collection as it was is in {report.backup}.")
        say("Load a track on a Stem deck to try it. 'stemsep library unlink' undoes this.")
    return failed or bool(report.errors)


def _separate(
    run: Run, tracks: Sequence[Track], write: Callable[[list[Result]], libraries.Updates]
) -> bool:
    @few_collections()
    def finish(results: list[Result]) -> list[Result]:
        updates = write(results)
        return [libraries.with_update(result, updates) for result in results]

    return run.process(tracks, finish)


def _tell(run: Run, document: dict[str, Any], errors: list[str], warnings: list[str]) -> None:
    if run.as_json:
        print(json.dumps(document, default=str))
    for error in errors:
        say(error, "error")
    for warning in warnings:
        say(warning, "warning")
