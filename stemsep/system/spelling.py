"""Names as Windows and macOS compare them: in any letter case, however accents are composed."""

import os
import unicodedata
from functools import cache
from pathlib import Path


def fold(name: str) -> str:
    """The same for all the names that some file system takes for one."""
    return unicodedata.normalize("NFC", name.upper().casefold())


def listing(folder: Path) -> dict[str, str]:
    """The names in a folder, by their folded form."""
    try:
        return {fold(path.name): path.name for path in sorted(folder.iterdir())}
    except OSError:
        return {}


class Speller:
    """For the paths in one playlist or collection. It lists each folder only once."""

    def __init__(self) -> None:
        self._listing = cache(listing)

    def on_disk(self, path: Path) -> Path:
        """`path` as the disk spells it, as far as it exists."""
        if os.path.lexists(path):
            return path
        found = Path(path.anchor)
        for index, part in enumerate(parts := path.parts[bool(path.anchor) :]):
            name = part if os.path.lexists(found / part) else self._listing(found).get(fold(part))
            if name is None:
                return found.joinpath(*parts[index:])
            found /= name
        return found
