"""Reading hand-written files, in any encoding that an editor may have saved them in."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from agenthome.errors import invalid_file

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
# With less, a line with a few symbols is refused. With more, other code pages pass as Windows-1252.
_MAX_NOISE = 0.6

_TOML_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]++|\\.|")*?(?:"{3,5}|\Z)|"(?:\\.|[^"\\\n])*+"?'
    r"|'''.*?(?:'{3,5}|\Z)|'[^'\n]*'?|#[^\n]*",
    re.DOTALL,
)


class GuessedText(str):
    """Text that was decoded as Windows-1252. That is a guess: it may be in another code page."""


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    if not path.is_file():  # Opening a pipe would wait for ever.
        why = "is not a file" if path.exists() else "does not exist"
        raise invalid_file(path, why, "Check the path.")
    try:
        with path.open("rb") as file:
            return decode(file.read(max_bytes + 1), path, max_bytes)
    except OSError as error:
        raise invalid_file(path, f"cannot be read: {error.strerror}") from error


def decode(raw: bytes, where: object, max_bytes: int = MAX_BYTES) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252, and convert all line endings to LF."""
    if len(raw) > max_bytes:
        error = invalid_file(where, f"is larger than {max_bytes >> 20} MiB", "Make it smaller.")
        error.details["max_bytes"] = max_bytes
        raise error
    text = _to_text(raw)
    if text is None or "\0" in text:
        why = "is not text in UTF-8, UTF-16 or Windows-1252"
        raise invalid_file(where, why, "Save it as UTF-8.")
    return type(text)(text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read(path: Path) -> Any:
    """The data in a TOML, YAML or JSON file."""
    return parse(read_text(path), path.suffix, path)


def parse(text: str, suffix: str, where: object) -> Any:
    parsers: dict[str, Callable[[str], Any]] = {".toml": _toml, ".yaml": _yaml, ".json": _json}
    try:
        data = parsers[suffix](text)
        _check_values(data)
    except RecursionError:
        raise invalid_file(where, f"is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise invalid_file(where, " ".join(str(error).split())) from error
    return data


def _to_text(raw: bytes) -> str | None:
    # Left to itself, the library takes some short UTF-8 for Windows-1252, and mixes up the two
    # byte orders. It is also slow to import, and most commands read the settings.
    if 0 in raw[:2]:
        unmarked = "utf_16_be" if raw[::2].count(0) > raw[1::2].count(0) else "utf_16_le"
    else:
        unmarked = "cp1252"
        with suppress(UnicodeError):
            return raw.decode()
    from charset_normalizer import from_bytes

    encodings = ["utf_16", "utf_32", unmarked]
    match = from_bytes(raw, cp_isolation=encodings, threshold=_MAX_NOISE).best()
    if match is None:
        return None
    return GuessedText(match) if match.encoding == "cp1252" else str(match)


def _check_values(value: object, key: str = "", depth: int = 1) -> None:
    """Reject deep nesting, and NUL characters, which no command, path or variable can contain."""
    if isinstance(value, str) and "\0" in value:
        raise ValueError(f"'{key.lstrip('.')}' contains a NUL character")
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise RecursionError
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            item_key = f"{key}.{name}" if isinstance(value, dict) else f"{key}[{name}]"
            _check_values(item, item_key, depth + 1)


def _toml(text: str) -> Any:
    import tomllib

    # The parser's memory grows with the square of a dotted key's length, so measure keys first.
    pieces = re.split(r"[\n=,]", _TOML_STRING_OR_COMMENT.sub("", text))
    if any(piece.count(".") > MAX_DEPTH for piece in pieces):
        raise RecursionError
    return tomllib.loads(text)


def _json(text: str) -> Any:
    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        table: dict[str, Any] = {}
        for key, value in pairs:
            if key in table:
                raise ValueError(f"the key '{key}' is given twice")
            table[key] = value
        return table

    return json.loads(text, object_pairs_hook=reject_duplicate_keys)


def _yaml(text: str) -> Any:
    from agenthome.project.config import yaml_reader

    return yaml_reader.load(text, MAX_BYTES, MAX_DEPTH)
