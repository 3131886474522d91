"""The JSON files that we write for ourselves. Each carries the version of its format."""

import json
from pathlib import Path
from typing import TypeVar

from agenthome.config import schema
from agenthome.errors import InputError
from agenthome.util import files

FORMAT = 1

T = TypeVar("T")


def save(path: Path, value: object, mode: int = 0o666, *, durable: bool = False) -> None:
    text = json.dumps({"format": FORMAT, **schema.plain(value)}, indent=1)
    files.write(path, text + "\n", mode, durable=durable)


def load(path: Path, shape: type[T], repair: str = "Run `agenthome doctor`.") -> T | None:
    """What a file holds, or None if there is no file."""
    raw = files.read(path)
    if raw is None:
        return None
    try:
        data = json.loads(raw)
        version = data["format"]
        if version <= FORMAT:
            return schema.build(shape, data, path, strict=False)
    except (ValueError, TypeError, KeyError, RecursionError, InputError) as error:
        raise InputError("damaged_record", f"{path} is damaged", repair) from error
    raise InputError(
        "newer_format",
        f"{path} has format {version}, and this agenthome reads up to {FORMAT}",
        "Upgrade agenthome.",
    )
