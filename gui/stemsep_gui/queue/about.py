"""What a file says of itself. It needs no Qt, so that another process can read a library."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stemsep.audio.decode.source import open_source
from stemsep.audio.tags import Tags, read_tags
from stemsep.dj.marks import Marks
from stemsep.errors import StemsepError, raise_if_cancelled
from stemsep.progress import Watcher


@dataclass(frozen=True)
class About:
    title: str = ""
    artist: str = ""
    seconds: float | None = None  # None until the file has been read
    bpm: float | None = None
    key: str = ""
    genre: str | None = None  # None until it has been read; the first release did not


def read_all(files: Sequence[tuple[Path, Tags]], watcher: Watcher) -> list[tuple[About, Marks]]:
    """The tags beside each path stand in for those that its file lacks, and for its key."""
    from stemsep.dj.serato.tags import read_marks

    found = []
    for path, known in files:
        raise_if_cancelled(watcher.cancel)
        own, seconds = read_tags(path, cover=False), 0.0
        with suppress(StemsepError), open_source(path) as source:  # its job names the cause
            seconds = (source.info.frames or 0) / source.info.sample_rate
        title, artist = own.title or known.title or "", own.artist or known.artist or ""
        key, genre = known.key or own.key or "", own.genre or known.genre or ""
        about = About(title, artist, seconds, own.bpm or known.bpm, key, genre)
        found.append((about, read_marks(path)))
    return found
