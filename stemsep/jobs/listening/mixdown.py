"""Writes stems at chosen gains as one audio file."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stemsep.audio.encode.files import Encoding, write_audio
from stemsep.audio.tags import read_tags, write_tags
from stemsep.errors import StemsepError
from stemsep.jobs.listening.stems import Stems
from stemsep.jobs.outputs.audio_files import headroom
from stemsep.progress import Watcher
from stemsep.settings.options import Format
from stemsep.system.disks import write_errors
from stemsep.system.staging import publishing
from stemsep_models import Samples

FORMATS: dict[str, Format] = {
    ".wav": "wav",
    ".aiff": "aiff",
    ".aif": "aiff",
    ".flac": "flac",
    ".mp3": "mp3",
}


@dataclass(frozen=True)
class Mixdown:
    source: Path  # gives the tags
    name: str  # is added to the title
    stems: Stems
    gains: Sequence[float]
    span: tuple[int, int]  # frames

    def blocks(self, watcher: Watcher) -> Iterator[Samples]:
        gains, rate = np.array(self.gains, np.float32)[:, None, None], self.stems.sample_rate
        done, frames = 0, self.span[1] - self.span[0]
        with closing(self.stems.blocks(self.span[0])) as blocks:
            while done < frames:
                block = (next(blocks)[..., : frames - done] * gains).sum(axis=0)
                done += block.shape[1]
                watcher.report("write", done / rate, frames / rate)
                yield block


def write_mixdown(mixdown: Mixdown, path: Path, watcher: Watcher) -> float:
    """In the format of the path's suffix. Returns the gain that kept it from clipping."""
    if (format := FORMATS.get(path.suffix.lower())) is None:
        raise StemsepError(f"Cannot write {path}: end its name in {', '.join(FORMATS)}.")
    inputs = filter(Path.exists, [mixdown.source, *mixdown.stems.files.values()])
    if path.exists() and any(map(path.samefile, inputs)):
        raise StemsepError(f"{path} is what the mix is made from; choose another name.")
    if mixdown.stems.ready() < mixdown.span[1]:
        raise StemsepError(f"That part of {mixdown.source} is not separated yet.")
    encoding = Encoding(format, "int24", mixdown.stems.sample_rate)
    peak = max(np.abs(block).max() for block in mixdown.blocks(Watcher(cancel=watcher.cancel)))
    gain = headroom(float(peak), encoding, "rescale").gain
    tags = read_tags(mixdown.source)
    title = f"{tags.title or mixdown.source.stem} ({mixdown.name})"
    with write_errors(path.parent), publishing({"mix": path}) as partial:
        blocks = (block * gain for block in mixdown.blocks(watcher))
        write_audio(partial["mix"], blocks, encoding, mixdown.span[1] - mixdown.span[0])
        write_tags(partial["mix"], replace(tags, title=title))
    return gain
