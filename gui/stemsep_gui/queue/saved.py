"""The queue's file: a line of JSON that names the version, then one for each track."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stemsep.audio.tags import Tags
from stemsep.errors import StemsepError
from stemsep.system.paths import data_dir
from stemsep_gui.background import Problem
from stemsep_gui.queue.about import About
from stemsep_gui.queue.track import State, Track

VERSION = 1


class NewerQueue(StemsepError):
    """The file must be left as it is."""


@dataclass
class Saved:
    tracks: list[Track] = field(default_factory=list)
    playlists: list[dict[str, Any]] = field(default_factory=list)  # Traktor's, still to be written
    damaged: int = 0  # lines that could not be read


def queue_path() -> Path:
    return data_dir() / "queue.jsonl"


def read_queue() -> Saved:
    saved, path = Saved(), queue_path()
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            match json.loads(line):
                case {"version": version} if version != VERSION:
                    raise NewerQueue(
                        f"{path} has version {version}, and this stemsep reads version {VERSION}; "
                        "update stemsep. Until then, changes to the queue are not saved."
                    )
                case {"playlists": playlists}:
                    saved.playlists = playlists
                case record:
                    saved.tracks.append(_track(record))
        except (ValueError, KeyError, TypeError, AttributeError):
            saved.damaged += 1
    if saved.damaged:
        path.with_suffix(".damaged").write_bytes(path.read_bytes())
    return saved


def write_queue(tracks: Sequence[Track], playlists: list[dict[str, Any]]) -> None:
    path = queue_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("w", encoding="ascii") as file:
        print(json.dumps({"version": VERSION, "playlists": playlists}), file=file)
        for number, track in enumerate(tracks, 1):
            print(json.dumps(_record(track), default=str), file=file)
            if number % 100 == 0:
                time.sleep(0.002)  # the window's turn with the GIL
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _record(track: Track) -> dict[str, Any]:
    return {
        "source": track.source,
        "subfolder": track.subfolder,
        "about": vars(track.about),
        "state": State.WAITING if track.state == State.WORKING else track.state,
        "kind": track.kind,
        "folder": track.folder,
        "known_tags": {name: value for name, value in vars(track.known_tags).items() if value},
        "problem": vars(problem) if (problem := track.problem) else None,
        "warnings": track.warnings,
        "entry": track.entry,
        "stem_file": track.stem_file,
        "gain": track.gain,
        "files": track.files,
        "clips": track.clips,
    }


def _track(record: dict[str, Any]) -> Track:
    return Track(
        source=Path(record["source"]),
        subfolder=tuple(record["subfolder"]),
        about=About(**record["about"]),
        state=State(record["state"]),
        kind=record["kind"],
        folder=Path(record["folder"]) if record["folder"] else None,
        known_tags=Tags(**record["known_tags"]),
        problem=Problem(**record["problem"]) if record["problem"] else None,
        warnings=record["warnings"],
        entry=record["entry"],
        stem_file=Path(record["stem_file"]) if record["stem_file"] else None,
        gain=record["gain"],
        files={stem: Path(path) for stem, path in record["files"].items()},
        clips={stem: Path(path) for stem, path in record["clips"].items()},
    )
