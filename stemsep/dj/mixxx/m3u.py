"""The M3U8 playlists that Mixxx imports."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

M3U_HEADER = b"#EXTM3U\n# Written by stemsep, which replaces it on the next run.\n"


@dataclass(frozen=True)
class Listed:
    """A line of an M3U8."""

    path: Path
    title: str
    seconds: float


def m3u8(tracks: Iterable[Listed], folder: Path) -> bytes:
    """Its paths start from `folder`, so they hold on any machine that sees the same drive."""
    lines = []
    for track in tracks:
        same_drive = track.path.drive == folder.drive
        path = Path(os.path.relpath(track.path, folder) if same_drive else track.path).as_posix()
        lines.append(f"#EXTINF:{round(track.seconds)},{' '.join(track.title.split())}\n")
        lines.append(f"./{path}\n" if path.startswith(("#", " ")) else f"{path}\n")
    return M3U_HEADER + "".join(lines).encode(errors="surrogateescape")
