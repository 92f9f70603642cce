"""Where a file is: as a DJ program names it, and on this machine."""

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
_WINDOWS_PATH = re.compile(r"[A-Za-z]:([/\\]|$)|[/\\]{2}[^/\\]")


@dataclass(frozen=True)
class Location:
    volume: str  # "C:" on Windows; a name on macOS; empty for the system's own disk
    parts: tuple[str, ...] = ()  # none for a streamed track, whose address stands as its volume

    @classmethod
    def of(cls, path: str) -> "Location":
        """From a whole path of any system."""
        if _WINDOWS_PATH.match(path):
            first, *rest = re.split(r"[/\\]", path.lstrip("/\\"))
            volume = "\\\\" + first if path[0] in "/\\" else first.upper()
            return cls(volume, tuple(filter(None, rest)))
        parts = tuple(filter(None, path.split("/")))
        return (
            cls(parts[1], parts[2:]) if parts[:1] == ("Volumes",) and parts[1:] else cls("", parts)
        )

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
        if not self.volume:
            return "/" + "/".join(self.parts)
        return "/".join(("/Volumes", self.volume, *self.parts)) if self.parts else self.volume

    def joined(self, parts: Iterable[str]) -> "Location":
        return Location(self.volume, (*self.parts, *parts))

    def below(self, folder: "Location") -> tuple[str, ...] | None:
        """The way from `folder` down to here, if there is one."""
        depth = len(folder.parts)
        start = Location(self.volume, self.parts[:depth])
        return self.parts[depth:] if fold(start.key) == fold(folder.key) else None


def key_for(text: str) -> str:
    """Of a whole path. Anything else, such as a streamed track's address, is its own key."""
    if text.startswith("/") or _WINDOWS_PATH.match(text):
        return Location.of(text).key
    return text.replace(SEPARATOR, "/")


class Volumes:
    """Translates between a library's locations and this machine's paths.

    `maps` pairs a folder as the DJ's computer sees it with the same folder here.
    """

    def __init__(
        self, keys: Iterable[str], maps: Sequence[tuple[str, Path]] = (), program: str = "Traktor"
    ) -> None:
        starts = Counter(SEPARATOR.join(key.split(SEPARATOR, 2)[:2]) for key in keys)
        tops = Counter({Location.from_key(k): n for k, n in starts.items() if SEPARATOR in k})
        self._program = program
        is_rooted = any(not top.volume for top in tops)
        self._local = is_rooted and not maps  # its paths can be taken for this machine's own
        self._spellings = {fold(top.volume): top.volume for top in tops}
        self._windows = all(top.on_windows for top in tops) and bool(tops)
        # Only a Mac's boot volume has home folders, and it can have any name.
        homes = (t for t, _ in tops.most_common() if t.parts == ("Users",) and not t.on_windows)
        named = None if is_rooted else next((top.volume for top in homes), None)
        self._boot = named or _boot_volume()
        given = [(self.parse(old), _real_folder(new)) for old, new in maps]
        self._rules = (given, list(_own_volumes()))
        self._speller = Speller()

    def parse(self, text: str) -> Location:
        """A folder on the DJ's computer, such as D:\\Music, /Volumes/USB or /Users/me."""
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
            raise UsageError(
                f"'{text}' is no whole path on the {self._program} machine, as {example} is."
            )
        return Location(self._spellings.get(fold(parts[0]), parts[0]), location.parts)

    def path(self, location: Location) -> Path | None:
        """Where the file should be here, or None if its volume is unknown."""
        # A Serato crate does not say whether its system's disk is a Mac's or C:.
        volumes = [location.volume] if location.volume else [self._boot, "C:"]
        given, own = self._rules
        for rules in (given, own if location.volume else []):
            for old, new in sorted(rules, key=lambda rule: -len(rule[0].parts)):
                for volume in volumes:
                    if (rest := Location(volume, location.parts).below(old)) is not None:
                        return self._speller.on_disk(new.joinpath(*rest))
        if not location.volume or (sys.platform == "win32" and location.on_windows):
            return self._speller.on_disk(Path(str(location)))
        return None

    def named(self, location: Location) -> Location:
        """As Traktor writes it: with the name of a Mac's boot volume."""
        return Location(location.volume or self._boot, location.parts)

    def unnamed(self, location: Location) -> Location:
        """As the other programs write it: without that name."""
        return Location("", location.parts) if location.volume == self._boot else location

    def location(self, path: Path) -> Location | None:
        """What the DJ's computer calls `path`, or None if it cannot see it."""
        real = path.resolve()
        for rules in self._rules:
            for old, new in sorted(rules, key=lambda rule: -len(rule[1].parts)):
                if real.is_relative_to(new):
                    return old.joined(real.relative_to(new).parts)
        # Not the real path, which has lost the letter of a network drive.
        is_own = sys.platform == "win32" or self._local
        return self.named(Location.of(os.path.normpath(path.absolute()))) if is_own else None


def _real_folder(folder: Path) -> Path:
    try:
        return Path(os.path.realpath(folder.expanduser()))
    except RuntimeError as error:
        raise UsageError(f"{folder} is in the home of a user who does not exist here.") from error


def _boot_volume() -> str:
    own = (location.volume for location, path in _own_volumes() if path == Path("/"))
    return next(own, USUAL_BOOT_VOLUME)


def _own_volumes() -> Iterator[tuple[Location, Path]]:
    """What needs no map: a Mac's volumes, and the Windows drives that WSL mounts."""
    if sys.platform == "darwin":
        # The boot volume is there too, as a link to the root.
        for name in listing(Path("/Volumes")).values():
            yield Location(name), Path("/Volumes", name).resolve()
    elif "WSL_DISTRO_NAME" in os.environ:
        for letter in ascii_uppercase:
            yield Location(f"{letter}:"), Path("/mnt", letter.lower())
