"""Text files as people's editors and players save them."""

from pathlib import Path

from stemsep.errors import StemsepError

MAX_BYTES = 64 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path) -> str:
    """With every line ending as a line feed."""
    from charset_normalizer import from_bytes

    try:
        if path.stat().st_size > MAX_BYTES:
            raise StemsepError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a text file.")
        match = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1.0).best()
    except OSError as error:
        raise StemsepError(f"{path} cannot be read: {error.strerror}.") from error
    if match is None:
        raise StemsepError(f"{path} is not text that stemsep can read; save it as UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")
