"""The JSON files that we write for ourselves. Each kind of file has a version of its own."""

import json
from pathlib import Path
from typing import Any, TypeVar

from agenthome.errors import InputError
from agenthome.project.config import schema
from agenthome.util import files

T = TypeVar("T")


def save(path: Path, value: object, mode: int = 0o666, *, durable: bool = False) -> None:
    text = json.dumps(with_format(value), indent=1)
    files.write(path, text + "\n", mode, durable=durable)


def load(path: Path, shape: type[T], repair: str = "Run `agenthome doctor`.") -> T | None:
    """What a file holds, or None if there is no file. `repair` is the hint for a damaged one."""
    raw = files.read(path)
    return None if raw is None else parse(raw, shape, path, repair)


def with_format(value: object) -> dict[str, Any]:
    """A value that earlier releases can still read gives their format as its `oldest_format`."""
    version = getattr(value, "oldest_format", _format_of(type(value)))
    return {"format": version, **schema.to_json_data(value)}


def parse(raw: bytes, shape: type[T], path: Path, repair: str) -> T:
    try:
        data = json.loads(raw)
        version = data["format"]
        if version <= _format_of(shape):
            return schema.convert(data, shape, path)
    except (ValueError, TypeError, KeyError, RecursionError, InputError) as error:
        raise InputError("damaged_record", f"{path} is damaged", repair) from error
    message = f"{path} has format {version}, and this agenthome reads up to {_format_of(shape)}"
    raise InputError("newer_format", message, "Upgrade agenthome.")


def _format_of(shape: type) -> int:
    """A class whose stored form has changed says so in `FORMAT`."""
    return getattr(shape, "FORMAT", 1)
