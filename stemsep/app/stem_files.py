"""Packs a producer's own stems into a Stem file, unpacks one, and inspects one."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stemsep.analysis.track import analyze
from stemsep.audio.tags import read_tags
from stemsep.cache.stems import temporary_entry
from stemsep.errors import Remedy, StemsepError, UsageError
from stemsep.formats import format_for
from stemsep.formats.audio_files import AudioFiles
from stemsep.formats.stem import STEM_FILE, track_name
from stemsep.formats.stem.format import StemFiles
from stemsep.formats.stem.inspection import Inspection, inspect_stem_file
from stemsep.formats.stem.metadata import SAMPLE_RATE, STEMS, TRACKS
from stemsep.formats.stem.pack import decode_tracks
from stemsep.formats.stem.reader import open_stem_file
from stemsep.formats.stem.track_files import track_files
from stemsep.formats.stem.unpack import write_unpacked
from stemsep.outputs.job import Job, Result
from stemsep.outputs.packing import free_name, writing
from stemsep.outputs.recipes import recipes
from stemsep.progress import Monitor
from stemsep.settings.options import Output
from stemsep.system.disks import write_errors
from stemsep.system.file_names import safe_name

__all__ = ["Inspection", "inspect_stem_file"]

_PACKED = "packed"  # in a record: no stem of a track, but a file that stands by itself


def packed_path(stems: Sequence[Path], out: Path | None) -> Path:
    """Name the Stem file for `pack`: as `out` says, or else after the stems' folder."""
    if out is None or out.is_dir():
        first = Path(os.path.realpath(stems[0]))
        folder = first if first.is_dir() else first.parent
        out = (out or Path()) / (folder.name or "stems")
    elif out.name.lower().endswith(".stem.m4a"):
        return out
    return out.with_name(f"{track_name(out)}.{StemFiles.extension}")


def pack(
    stems: Sequence[Path],
    path: Path,
    output: Output,
    monitor: Monitor,
    *,
    master: Path | None = None,
    repo: Path | None = None,
    force: bool = False,
) -> Result:
    """Write four stems, or those in one folder, as a Stem file. The default master is their sum.

    Raises StemsepError or Cancelled, and then leaves nothing behind.
    """
    started, format = time.monotonic(), StemFiles(output)
    files, warnings = track_files(stems, master)
    _check_free([path], list(files.values()), force=force)
    with write_errors(path.parent), temporary_entry() as entry:
        tracks = decode_tracks(files, entry, monitor)
        tags = tracks.tags
        if output.analyze and not (tags.bpm and tags.key):
            blocks, tempos = tracks.stem_blocks(), output.tempo_range
            found = analyze(blocks, STEMS, SAMPLE_RATE, tempos, tags.bpm, monitor.cancel, repo)
            tags = found.filled(tags, output.key_notation)
            warnings += [found.key_problem] if found.key_problem and not tags.key else []
        job = Job(source=path, folder=path.parent, names={_PACKED: path.name}, output=output)
        recipe = recipes(replace(job, edit=_PACKED))
        with writing(job.outputs, recipe, job.folder, None, monitor.cancel) as new:
            partial = new.partial[_PACKED]
            room = format.write_tracks(partial, tracks.stored, tags, tracks.depth, monitor)
            new.gain = room.gain
    return Result(
        input=next(iter(files.values())),
        status="done",
        outputs={STEM_FILE: path},
        gain=room.gain,
        seconds=time.monotonic() - started,
        warnings=[*warnings, *tracks.warnings, *room.warnings, *new.changes.warnings],
        replaced=[STEM_FILE] if new.replaced else [],
        conflicts=new.changes.conflicts,
    )


def unpack(
    path: Path, folder: Path, output: Output, monitor: Monitor, *, force: bool = False
) -> Result:
    """Write master, drums, bass, other and vocals into `folder/NAME`, whatever their own names.

    Raises StemsepError or Cancelled, and then leaves nothing behind.
    """
    started, format = time.monotonic(), format_for(output)
    if not isinstance(format, AudioFiles):
        raise UsageError(f"A Stem file unpacks to separate files, not to {output.format}.")
    stem_file = open_stem_file(path)
    place = folder / free_name(path, safe_name(track_name(path)), folder, monitor.cancel)
    paths = {track: place / f"{track}.{format.extension}" for track in TRACKS}
    _check_free(list(paths.values()), [path], force=force)
    plain = {track: track for track in TRACKS}  # recipes without settings, which no job has
    with write_errors(folder), writing(paths, plain, folder, path, monitor.cancel) as new:
        room = write_unpacked(stem_file, format, new.partial, monitor)
        new.gain = room.gain
    lost_tags: list[str] = []
    read_tags(path, warn=lost_tags.append)
    return Result(
        input=path,
        status="done",
        outputs=paths,
        gain=room.gain,
        seconds=time.monotonic() - started,
        warnings=[*room.warnings, *lost_tags, *new.changes.warnings],
        replaced=new.replaced,
        conflicts=new.changes.conflicts,
    )


def _check_free(paths: Sequence[Path], sources: Sequence[Path], *, force: bool) -> None:
    for path in filter(Path.exists, paths):
        if any(source.exists() and path.samefile(source) for source in sources):
            raise StemsepError(f"{path} would replace its own source; choose another name.")
        if not force:
            raise StemsepError(f"{path} exists; move it away, or ", Remedy.REPLACE, ".")
