"""The tags that are carried from a source to its stems. Nothing else is ever copied."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from stemsep.audio.tags.fields import Cover, Tags

__all__ = ["Cover", "Tags", "overlaid", "read_tags", "write_tags"]
_log = logging.getLogger(__name__)


def read_tags(path: Path, *, cover: bool = True, warn: Callable[[str], None] = _log.info) -> Tags:
    """A file's tags, whatever its format and name. `warn` is told of each that is lost."""
    from stemsep.audio.tags import readers, values

    def lose(what: str) -> None:
        warn(f"{path} has {what}.")

    return values.to_tags(readers.blocks(path, lose), lose, cover=cover)


def overlaid(base: Tags, top: Tags) -> Tags:
    """`base`, with each tag that `top` has in place of its own."""
    return replace(base, **top.present())


def write_tags(path: Path, tags: Tags) -> None:
    """Replace the tags of a WAV, AIFF, FLAC, MP3 or MP4 file, whatever its name."""
    from stemsep.audio.tags import writers

    writers.write(path, tags)
