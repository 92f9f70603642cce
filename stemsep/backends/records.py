"""Small JSON files that other processes read while they are replaced."""

import json
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from stemsep.system.files import replacing

Record = TypeVar("Record")


def write(path: Path, record: dict[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(record, indent=2), "utf-8")


def read(path: Path) -> dict[str, Any]:
    """Empty if it is missing or damaged."""
    try:
        record = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def parse(kind: type[Record], value: object) -> Record | None:
    """A dataclass from its JSON form, or None if a field is missing, unknown or mistyped."""
    try:
        return cast(Record, _checked(kind, value))
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def _checked(kind: Any, value: Any) -> Any:
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _checked(hints[name], each) for name, each in value.items()})
    if origin is UnionType:  # only ever `X | None`
        return None if value is None else _checked(parts[0], value)
    if origin is dict:
        return {name: _checked(parts[1], each) for name, each in value.items()}
    if origin is tuple:
        return tuple(_checked(part, each) for part, each in zip(parts, value, strict=True))
    accepted = (int, float) if kind is float else kind
    if not (value in parts if origin is Literal else isinstance(value, accepted)):
        raise TypeError
    return value
