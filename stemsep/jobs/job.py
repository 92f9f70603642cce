"""One track, from its file to its stems' files."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from stemsep.audio.encode import Encoding
from stemsep.audio.store import temporary_entry
from stemsep.engine.engine import Engine
from stemsep.engine.models import narrowed
from stemsep.errors import StemsepError
from stemsep.jobs.export import headroom, write_stems
from stemsep.jobs.naming import output_parts, output_paths
from stemsep.jobs.publish import publishing
from stemsep.jobs.separate import decode_into, separate_into
from stemsep.options import Output, Separation
from stemsep.progress import Watcher


@dataclass(frozen=True)
class Job:
    source: Path
    folder: Path  # the stems go below `folder / model`, as Demucs's do
    separation: Separation = field(default_factory=Separation)
    output: Output = field(default_factory=Output)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of a track. The command line's `--json` prints these fields."""

    input: Path
    status: Literal["done", "skipped", "failed"]
    outputs: dict[str, Path] = field(default_factory=dict)  # by stem
    backends: list[str] = field(default_factory=list)
    gain: float = 1.0  # the factor applied to every stem so that none clips
    seconds: float = 0.0  # of wall time
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


def run_job(job: Job, engine: Engine, watcher: Watcher) -> Result:
    """Raises StemsepError or Cancelled, and then leaves nothing behind."""
    started, output = time.monotonic(), job.output
    model = engine.models.load(job.separation.model, watcher)
    wanted = [output.two_stems] if output.two_stems else output.stems or model.stems
    if output.two_stems and job.separation.residual == "none":
        wanted = [*wanted, *model.stems]
    model = narrowed(model, wanted, job.separation.residual)
    parts = output_parts(model.stems, output)
    paths = output_paths(job.source, job.folder / model.name, list(parts), output)
    if job.source.resolve() in {path.resolve() for path in paths.values()}:
        raise StemsepError(f"A stem would replace its source {job.source}; choose another name.")

    engine.chain.start(model.networks)
    try:
        with temporary_entry() as entry:
            decoded = decode_into(entry, job.source, watcher)
            backends = separate_into(entry, decoded.mix, model, job.separation, engine, watcher)
            depth = decoded.info.depth if output.depth == "source" else output.depth
            encoding = Encoding(output.format, depth, decoded.info.sample_rate, output.mp3_bitrate)
            room = headroom(max(map(entry.peak, parts.values())), encoding, output.clip_mode)
            with publishing(paths) as partial:
                files = {partial[name]: parts[name] for name in parts}
                write_stems(entry, files, encoding, room.gain, watcher)
    except OSError as error:
        where = error.filename or job.folder
        raise StemsepError(f"Cannot write to {where}: {error.strerror or error}.") from error
    return Result(
        input=job.source,
        status="done",
        outputs=paths,
        backends=backends,
        gain=room.gain,
        seconds=time.monotonic() - started,
        warnings=[*decoded.warnings, *room.warnings],
    )
