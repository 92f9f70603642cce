"""Keeps stemsep's own files, once a DJ has imported them, from being converted in their turn."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from stemsep.dj.library import Playlist
from stemsep.dj.locations import Location, Volumes
from stemsep.dj.report import some_of
from stemsep.errors import counted
from stemsep.outputs.records import open_records

_SAMPLE = 16  # tracks, which tell whether a playlist is made of our files


def without_own_stems(
    playlists: list[Playlist], volumes: Volumes, out: Location
) -> tuple[list[Playlist], list[str]]:
    """The playlists to convert, and a warning of each kind of thing that is passed over."""
    if len(playlists) == 1 and not playlists[0].smart:
        return playlists, []
    with open_records() as records:

        def is_ours(key: str) -> bool:
            location = Location.from_key(key)
            if name := volumes.unnamed(location).below(volumes.unnamed(out)):
                return bool(records.named(["/".join(name)]))
            path = volumes.path(location)
            return path is not None and records.has_output(os.path.realpath(path))

        copies = _imported_copies(playlists, is_ours)
        # Once imported, stems meet the same rules as their tracks.
        found = set(filter(is_ours, {key for p in playlists if p.smart for key in p.keys}))
    warnings = []
    if copies:
        names = some_of([each.name for each in copies])
        warnings.append(f"Passed over playlists that are made of stemsep's stems: {names}.")
    if found:
        warnings.append(f"Passed over {counted(len(found), 'file')} of stemsep's in smart lists.")
    kept = [
        replace(each, keys=tuple(k for k in each.keys if k not in found)) if each.smart else each
        for each in playlists
        if each not in copies
    ]
    return kept, warnings


def _imported_copies(playlists: list[Playlist], is_ours: Callable[[str], bool]) -> list[Playlist]:
    """Those that came from a conversion, unless nothing else is chosen.

    They hold mostly our files, or more of them than the playlist whose name they have.
    """
    shares = {}
    for each in (each for each in playlists if each.keys and not each.smart):
        sample = each.keys[:: len(each.keys) // _SAMPLE or 1]
        shares[each] = sum(map(is_ours, sample)) / len(sample)

    def is_copy(playlist: Playlist, share: float) -> bool:
        *folders, name = playlist.path
        paths = playlist.path, (*folders, re.sub(r" \([^()]+\)$", "", name))
        others = (each.path for each in shares if shares[each] < share)
        return share > 0.5 or any(p[-len(other) :] == other for other in others for p in paths)

    copies = [each for each, share in shares.items() if share and is_copy(each, share)]
    return copies if any(each.keys and each not in copies for each in playlists) else []
