"""The tempo, grid and key of stems that are on disk."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from stemsep.analysis.result import Analysis
from stemsep.analysis.tempo import DEFAULT_TEMPO_RANGE, TempoRange
from stemsep.analysis.track import analyze
from stemsep.jobs.listening.stems import open_stems
from stemsep.progress import Watcher


def analyze_stems(
    files: Mapping[str, Path], watcher: Watcher, tempo_range: TempoRange = DEFAULT_TEMPO_RANGE
) -> Analysis:
    """From what `open_stems` takes, such as a result's `outputs`. The stems must be complete.

    Raises StemsepError if they cannot be read, and Cancelled.
    """
    stems = open_stems(files)
    with closing(stems.blocks(0)) as blocks:
        return analyze(blocks, list(stems.labels), stems.sample_rate, tempo_range, watcher.cancel)
