"""Recognises the stems that stemsep wrote, and their sources, after a move or a rename."""

import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Event

from stemsep.store.fingerprint import Fingerprint, audio_digest, stamp
from stemsep.store.records import Record, Records


class OwnFiles:
    """It reads a file only if that has the name, or else the size and time, of a recorded one."""

    def __init__(self, records: Records, out: Path, cancel: Event | None) -> None:
        self._records, self._cancel = records, cancel
        self._out = Path(os.path.realpath(out))
        self.moved: list[Record] = []  # once these are added, the next look is quick

    def is_stem(self, real_path: str) -> bool:
        if self._records.has_output(real_path):
            return True
        if self._records.has_source(real_path) or not (now := stamp(real_path)):
            return False
        path = Path(real_path)
        same_stamp = self._stems.get(now, [])
        record = next((each for each in same_stamp if _name(each.file) == path.name), None)
        if record is None and (alike := same_stamp + self._stems.get(path.name, [])):
            audio = self._digest(path)
            record = next((each for each in alike if each.file.audio == audio), None)
        if record is None:
            return False
        is_output = path.is_relative_to(self._out)
        name = path.relative_to(self._out).as_posix() if is_output else record.name
        file = Fingerprint(real_path, now, record.file.audio)
        self.moved.append(replace(record, name=name, file=file))
        return True

    def before_rename(self, source: Path) -> Record | None:
        """A stem in the output folder that was made of this file, when it had another path."""
        real_path = os.path.realpath(source)
        if self._records.has_source(real_path):
            return None
        earlier = [
            each
            for each in self._sources.get(stamp(source) or "none", [])
            if stamp(self._out / each.name) and not stamp(each.source.path)
        ]
        audio = earlier and self._digest(source)
        return next((each for each in earlier if each.source.audio == audio), None)

    @cached_property
    def _stems(self) -> dict[str, list[Record]]:
        """By the file's name, and by its stamp."""
        found = defaultdict(list)
        for record in self._records.all():
            found[_name(record.file)].append(record)
            found[record.file.stamp].append(record)
        return found

    @cached_property
    def _sources(self) -> dict[str, list[Record]]:
        found = defaultdict(list)
        for record in self._records.all():
            found[record.source.stamp].append(record)
        return found

    def _digest(self, path: Path) -> str | None:
        with suppress(OSError):  # the decoder will name the cause
            return audio_digest(path, self._cancel) if path.is_file() else None
        return None


def _name(file: Fingerprint) -> str:
    return file.path.rpartition(os.sep)[2]
