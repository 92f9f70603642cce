"""A track that the cache's disk cannot hold is refused before it fills that disk."""

import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from stemsep.cache import stems
from stemsep.system.paths import cache_dir
from tests.support import audio_files as files
from tests.support.command import stemsep

FRAMES = 1_000_000
DISK = 4 * FRAMES  # half of what the decoded mix alone takes
COMMANDS = [["a.flac"], ["pack", *["a.flac"] * 4]]


@pytest.fixture
def used(monkeypatch, pass_through):
    """How full the cache's small disk was, at each look."""
    seen, usage = [], shutil.disk_usage

    def small(path):
        if cache_dir() not in Path(path).parents:
            return usage(path)
        seen.append(sum(file.stat().st_size for file in cache_dir().rglob("*.f32")))
        return SimpleNamespace(free=DISK - seen[-1])

    monkeypatch.setattr(shutil, "disk_usage", small)
    return seen


def flac(frames, stated):
    path = files.write(Path("a.flac"), files.click(frames, 0))
    files.overwrite(path, 22, stated.to_bytes(4))


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(("stated", "most"), [(FRAMES, 0), (1000, DISK // 3)])
def test_a_long_track_is_refused_early(used, command, stated, most):
    flac(FRAMES, stated)
    outcome = stemsep(*command)
    assert (outcome.status, "STEMSEP_CACHE_DIR" in outcome.err) == (1, True)
    assert max(used) <= most


@pytest.mark.parametrize("command", COMMANDS)
def test_the_refusal_does_not_wait_for_a_slow_disk(used, command, monkeypatch):
    written, write = [], stems._PartWriter.write

    def slowly(writer, block):
        time.sleep(0.05)
        write(writer, block)
        written.append(block.nbytes)

    monkeypatch.setattr(stems._PartWriter, "write", slowly)
    flac(FRAMES, 1000)
    assert stemsep(*command).status == 1
    assert sum(written) <= DISK // 3


def test_a_header_that_says_too_much_refuses_nothing(used):
    flac(5000, 100 * FRAMES)
    assert stemsep("a.flac").status == 0
