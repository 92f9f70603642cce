import os

import numpy as np
import pytest

from stemsep.audio import kept
from stemsep.errors import Cancelled

SIZE = 80_000  # bytes of samples in an entry


def fill(entry, finished=True):
    entry.fill(["vocals"], [np.ones((1, 2, SIZE // 8), np.float32)])
    kept.write_manifest(entry, stems=["vocals"], frames=SIZE // 8, finished=finished)


def keep(name, age):
    with kept.holding(entry := kept.kept_entry(name)):
        fill(entry)
    os.utime(entry.folder, (1000 - age, 1000 - age))


def names():
    return "".join(sorted(path.name for path in kept.kept_entry("").folder.glob("*/")))


def test_the_longest_unused_go_first_unless_spared():
    for age, name in enumerate("abcde"):
        keep(name, age)
    kept.mark_used(kept.kept_entry("d"))
    kept.trim(int(2.5 * SIZE), spare=["e"])
    assert names() == "ade"


def test_an_entry_that_is_being_filled_stays_and_an_abandoned_one_goes():
    abandoned = kept.kept_entry("a")
    with kept.holding(growing := kept.kept_entry("b")):
        abandoned.folder.mkdir()
        fill(abandoned, finished=False)
        fill(growing, finished=False)
        kept.trim(10 * SIZE)
        assert names() == "b"


def test_a_cancelled_entry_goes():
    with pytest.raises(Cancelled), kept.holding(entry := kept.kept_entry("a")):
        fill(entry, finished=False)
        raise Cancelled
    assert names() == ""


def test_an_entry_that_lost_samples_is_not_finished():
    keep("a", 0)
    entry = kept.kept_entry("a")
    assert kept.is_finished(entry)
    os.truncate(entry.folder / "vocals.f32", SIZE - 8)
    assert not kept.is_finished(entry)
