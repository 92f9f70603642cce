"""Finds the tempo, grid and key of tracks, for those that lack the DJ's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

from stemsep.analysis.result import Analysis
from stemsep.audio.tags import Tags, read_tags
from stemsep.dj.marks import Grid
from stemsep.dj.serato.tags import read_marks
from stemsep.errors import BadInput, raise_if_cancelled
from stemsep.inputs.tracks import Track
from stemsep.mixing.stems import Stems
from stemsep.outputs.job import Job, Result
from stemsep.pipeline.analysis import analyze_stems
from stemsep.progress import Monitor
from stemsep.settings.options import Output, Settings
from stemsep.system.child_process import run_in_child


@dataclass(frozen=True)
class TaggedValues:
    """The grid, tempo and key in a file's tags."""

    grid: Grid | None = None
    bpm: float | None = None
    key: str | None = None


def plan_analysis(
    tracks: Sequence[Track], settings: Settings, ignore_tags: bool, cancel: Event
) -> tuple[list[Job | Result], dict[Path, TaggedValues]]:
    """Steps for a `Session` that analyse the tracks and write nothing, and each track's tags."""
    tagged = {}
    for track in tracks:
        raise_if_cancelled(cancel)
        own = TaggedValues() if ignore_tags or track.problem else _read(track.path)
        tagged[track.path] = replace(own, bpm=None) if settings.output.tempo_range else own
    return [_step(track, tagged[track.path], settings) for track in tracks], tagged


def analyze_finished(
    stems: Stems | None, settings: Settings, known_bpm: float | None, cancel: Event
) -> Analysis:
    """Analyse a finished track in a child process, so that no window freezes."""
    if stems is None:
        raise BadInput("Its stems are gone, so it cannot be analysed.")
    work = partial(
        analyze_stems,
        stems.files,
        tempo_range=settings.output.tempo_range,
        known_bpm=known_bpm,
        repo=settings.runtime.repo,
    )
    return run_in_child(work, Monitor(cancel=cancel))


def _read(path: Path) -> TaggedValues:
    tags = read_tags(path, cover=False)
    return TaggedValues(read_marks(path).grid, tags.bpm, tags.key)


def _step(track: Track, tagged: TaggedValues, settings: Settings) -> Job | Result:
    if track.problem:
        return Result(input=track.path, status="failed", error=track.problem)
    if tagged.grid and tagged.key:
        return Result(input=track.path, status="skipped")
    return Job(
        source=track.path,
        folder=track.path.parent,
        names={},
        separation=settings.separation,
        output=Output(tempo_range=settings.output.tempo_range),
        known_tags=Tags(bpm=tagged.bpm, key=tagged.key),
        analyze=True,
    )
