"""The tags that are carried from a source to its stems. Nothing else is ever copied."""

from dataclasses import replace
from pathlib import Path

from stemsep.audio.tags.fields import Cover, Tags

__all__ = ["Cover", "Tags", "read_tags", "write_tags"]


def read_tags(path: Path, *, cover: bool = True) -> Tags:
    """A file's tags, whatever its format and name. They are empty if none can be read."""
    from stemsep.audio.tags import readers

    tags = readers.read(path)
    return tags if cover else replace(tags, cover=None)


def write_tags(path: Path, tags: Tags) -> None:
    """Replace the tags of a WAV, AIFF, FLAC, MP3 or MP4 file, whatever its name."""
    from stemsep.audio.tags import writers

    writers.write(path, tags)
