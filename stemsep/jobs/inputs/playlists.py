"""M3U and M3U8 playlists, as players on any system write them."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from stemsep.errors import BadInput
from stemsep.system.spelling import Speller
from stemsep.system.text import read_text

PLAYLIST_SUFFIXES = (".m3u", ".m3u8")
_FILE_URL = re.compile(r"file:(//localhost|//(?=/)|//(?=[A-Z]:))?(/(?=[A-Z]:))?", re.IGNORECASE)


def read_playlist(playlist: Path) -> list[Path]:
    """Its entries in order. One that cannot be found is given as it was written."""
    text = read_text(playlist)
    if "\0" in text:
        raise BadInput(f"{playlist} is not an M3U playlist.")
    lines = (line.strip().strip("\ufeff\x1a") for line in text.split("\n"))
    speller = Speller()
    return [_located(line, playlist.parent, speller) for line in lines if line and line[0] != "#"]


def _located(entry: str, folder: Path, speller: Speller) -> Path:
    if len(entry) > 1 and entry[0] == entry[-1] == '"':
        entry = entry[1:-1]
    if url := _FILE_URL.match(entry):
        entry = unquote(entry[url.end() :], errors="surrogateescape")
    elif re.match(r"[A-Za-z]{2,}://", entry):
        return Path(entry)
    slashed = entry.replace("\\", "/")
    for spelling in (entry, slashed, unquote(slashed), os.path.expanduser(slashed)):  # noqa: PTH111
        if os.path.lexists(path := speller.on_disk(folder / spelling)):
            return path
    return Path(entry) if re.match(r"[A-Za-z]:/", slashed) else folder / slashed
