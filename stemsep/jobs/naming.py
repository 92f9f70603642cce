"""Which files a track gives, and what they are called."""

from pathlib import Path

from stemsep.errors import UsageError
from stemsep.options import Output


def output_parts(stems: tuple[str, ...], output: Output) -> dict[str, tuple[str, ...]]:
    """Each file's stem name, and the model's stems that add up to it."""
    if output.two_stems:
        rest = tuple(stem for stem in stems if stem != output.two_stems)
        return {output.two_stems: (output.two_stems,), f"no_{output.two_stems}": rest}
    return {stem: (stem,) for stem in output.stems or stems}


def output_paths(source: Path, folder: Path, names: list[str], output: Output) -> dict[str, Path]:
    fields = {"track": source.stem, "trackext": source.suffix[1:], "ext": output.format}
    try:
        paths = {name: folder / output.filename.format(stem=name, **fields) for name in names}
    except (KeyError, IndexError, ValueError, AttributeError) as error:
        raise UsageError(
            f"The file name {output.filename!r} is not valid ({error}); "
            "its fields are {track}, {trackext}, {stem} and {ext}."
        ) from error
    if len(set(paths.values())) < len(paths):
        raise UsageError(
            f"The file name {output.filename!r} needs {{stem}} to tell the stems apart."
        )
    return paths
