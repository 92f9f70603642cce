"""Where a file is: as Traktor names it, and on this machine."""

import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from stemsep.errors import UsageError
from stemsep.system.spelling import Speller, fold, listing

SEPARATOR = "/:"
USUAL_BOOT_VOLUME = "Macintosh HD"


@dataclass(frozen=True)
class Location:
    volume: str  # "C:" on Windows; a name on macOS
    parts: tuple[str, ...] = ()

    @classmethod
    def from_key(cls, key: str) -> "Location":
        volume, *parts = key.split(SEPARATOR)
        return cls(volume, tuple(filter(None, parts)))

    @property
    def key(self) -> str:
        """How a playlist refers to the file."""
        return SEPARATOR.join((self.volume, *self.parts))

    @property
    def on_windows(self) -> bool:
        return re.fullmatch(r"[A-Za-z]:|\\\\.+", self.volume) is not None

    def __str__(self) -> str:
        if self.on_windows:
            return "\\".join((self.volume, *self.parts))
        return "/".join(("/Volumes", self.volume, *self.parts))

    def joined(self, parts: Iterable[str]) -> "Location":
        return Location(self.volume, (*self.parts, *parts))

    def below(self, folder: "Location") -> tuple[str, ...] | None:
        """The way from `folder` down to here, if there is one."""
        depth = len(folder.parts)
        start = Location(self.volume, self.parts[:depth])
        return self.parts[depth:] if fold(start.key) == fold(folder.key) else None


class Volumes:
    """Translates between a collection's locations and this machine's paths.

    `maps` pairs a folder as the Traktor machine sees it with the same folder here.
    """

    def __init__(self, keys: Iterable[str], maps: Sequence[tuple[str, Path]] = ()) -> None:
        tops = Counter(Location.from_key(SEPARATOR.join(k.split(SEPARATOR)[:2])) for k in keys)
        self._spellings = {fold(top.volume): top.volume for top in tops}
        self._windows = all(top.on_windows for top in tops) and bool(tops)
        # Only a Mac's boot volume has home folders, and it can have any name.
        homes = (t for t, _ in tops.most_common() if t.parts == ("Users",) and not t.on_windows)
        self._boot = next((top.volume for top in homes), USUAL_BOOT_VOLUME)
        given = [(self.parse(old), new.expanduser().resolve()) for old, new in maps]
        self._rules = (given, list(_own_volumes()))
        self._speller = Speller()

    def parse(self, text: str) -> Location:
        """A folder on the Traktor machine, such as D:\\Music, /Volumes/USB or /Users/me."""
        parts = [part for part in re.split(r"/:|[/\\]", text.strip().strip('"')) if part]
        if text.startswith(("\\\\", "//")) and parts:
            parts[0] = "\\\\" + parts[0]
        elif text.startswith("/"):
            on_volume = len(parts) > 1 and fold(parts[0]) == "volumes"
            parts = parts[1:] if on_volume else [self._boot, *parts]
        elif parts and re.fullmatch("[A-Za-z]:", parts[0]):
            parts[0] = parts[0].upper()
        elif not parts or fold(parts[0]) not in self._spellings:
            parts = []
        location = Location(parts[0], tuple(parts[1:])) if parts else None
        if not location or {".", ".."} & set(parts) or (self._windows and not location.on_windows):
            example = "'D:\\Music'" if self._windows else "/Users/me/Music or /Volumes/USB"
            raise UsageError(f"'{text}' is no whole path on the Traktor machine, as {example} is.")
        return Location(self._spellings.get(fold(parts[0]), parts[0]), location.parts)

    def path(self, location: Location) -> Path | None:
        """Where the file should be here, or None if its volume is unknown."""
        for rules in self._rules:
            for old, new in sorted(rules, key=lambda rule: -len(rule[0].parts)):
                if (rest := location.below(old)) is not None:
                    return self._speller.on_disk(new.joinpath(*rest))
        if sys.platform == "win32" and location.on_windows:
            return Path(str(location))
        return None

    def location(self, path: Path) -> Location | None:
        """What the Traktor machine calls `path`, or None if it cannot see it."""
        real = path.resolve()
        for rules in self._rules:
            for old, new in sorted(rules, key=lambda rule: -len(rule[1].parts)):
                if real.is_relative_to(new):
                    return old.joined(real.relative_to(new).parts)
        # Not the real path, which has lost the letter of a network drive.
        return self.parse(os.path.normpath(path.absolute())) if sys.platform == "win32" else None


def _own_volumes() -> Iterator[tuple[Location, Path]]:
    """What needs no map: a Mac's volumes, and the Windows drives that WSL mounts."""
    if sys.platform == "darwin":
        # The boot volume is there too, as a link to the root.
        for name in listing(Path("/Volumes")).values():
            yield Location(name), Path("/Volumes", name).resolve()
    elif "WSL_DISTRO_NAME" in os.environ:
        for letter in ascii_uppercase:
            yield Location(f"{letter}:"), Path("/mnt", letter.lower())
