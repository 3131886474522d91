"""Reading the files that people write, however their editor saved them."""

import codecs
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agenthome.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def invalid(where: object, why: str, hint: str = "Mend the file, then try again.") -> InputError:
    return InputError("invalid_file", f"{where}: {why}", hint)


def read_text(path: Path) -> str:
    if not path.is_file():  # Opening a pipe would wait for ever.
        why = "is not a file" if path.exists() else "does not exist"
        raise invalid(path, why, "Check the path.")
    try:
        with path.open("rb") as file:
            return decode(file.read(MAX_BYTES + 1), path)
    except OSError as error:
        raise invalid(path, f"cannot be read: {error.strerror}") from error


def decode(raw: bytes, where: object) -> str:
    """Text with plain newlines, from UTF-8, UTF-16 or Windows' western encoding."""
    if len(raw) > MAX_BYTES:
        raise invalid(where, "is larger than 1 MiB", "Make it smaller.")
    for encoding in _encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    raise invalid(where, "is not text", "Save it as UTF-8.")


def read(path: Path) -> Any:
    """The data in a TOML, YAML or JSON file."""
    return parse(read_text(path), path.suffix, path)


def parse(text: str, suffix: str, where: object) -> Any:
    parsers: dict[str, Callable[[str], Any]] = {".toml": _toml, ".yaml": _yaml, ".json": _json}
    try:
        data = parsers[suffix](text)
        _check_depth(data)
    except RecursionError:
        raise invalid(where, f"is nested more than {MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise invalid(where, " ".join(str(error).split())) from error
    return data


def _encodings(raw: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return (encoding,)
    if 0 in raw[:2]:
        return ("utf-16-be" if raw[0] == 0 else "utf-16-le",)
    return ("utf-8", "cp1252")


def _check_depth(value: object, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, depth + 1)


def _toml(text: str) -> Any:
    import tomllib

    return tomllib.loads(text)


def _json(text: str) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise ValueError(f"the key '{key}' is given twice")
            found[key] = value
        return found

    return json.loads(text, object_pairs_hook=unique)


def _yaml(text: str) -> Any:
    import yaml

    try:
        _check_expansion(text)
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from error


def _check_expansion(text: str) -> None:
    """Size up YAML with its aliases expanded, before loading it would expand its merge keys."""
    import yaml

    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = size - start
        if len(opened) > MAX_DEPTH:
            raise RecursionError
        if size > MAX_BYTES:
            raise ValueError("is larger than 1 MiB once its aliases are expanded")
