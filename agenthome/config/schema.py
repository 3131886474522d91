"""Turning parsed data into frozen dataclasses. The dataclass is the schema."""

from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin

from agenthome.config.load import invalid
from agenthome.errors import nearest

T = TypeVar("T")

_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    str: "text",
    list: "a list",
    dict: "a table of keys",
}


def build(shape: type[T], data: object, where: object, *, strict: bool = True) -> T:
    """Check `data` against a dataclass. Unknown keys are errors if `strict`, else passed over."""
    built: T = _convert(shape, data, "", where, strict)
    return built


def plain(value: Any) -> Any:
    """The reverse of `build`: data that JSON can hold."""
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _convert(shape: Any, value: Any, key: str, where: object, strict: bool) -> Any:
    origin, args = get_origin(shape), get_args(shape)
    if origin is UnionType:
        absent = value is None and not strict
        return None if absent else _convert(args[0], value, key, where, strict)
    kind = dict if is_dataclass(shape) else {tuple: list, Path: str}.get(origin or shape)
    kind = kind or origin or shape
    if hasattr(value, "written"):  # A YAML number or boolean.
        value = value.written if kind is str else value.value
    if type(value) is not kind:
        raise invalid(where, f"{_named(key)} must be {_EXPECTED[kind]}, not {value!r:.40}")
    if kind is str and "\0" in value:
        raise invalid(where, f"{_named(key)} holds a NUL character")
    if origin is tuple:
        return tuple(
            _convert(args[0], v, f"{key}[{n}]", where, strict) for n, v in enumerate(value)
        )
    if origin is dict:
        return {k: _convert(args[1], v, f"{key}.{k}", where, strict) for k, v in value.items()}
    return _table(shape, value, key, where, strict) if kind is dict else shape(value)


def _table(shape: Any, data: dict[str, Any], key: str, where: object, strict: bool) -> Any:
    known = {field.name: field for field in fields(shape)}
    for name in data if strict else ():
        if name not in known:
            hint = nearest(str(name), known, f"The keys are: {', '.join(known)}.")
            raise invalid(where, f"unknown key {_named(f'{key}.{name}')}", hint)
    values = {}
    for name, field in known.items():
        is_required = field.default is MISSING and field.default_factory is MISSING
        # YAML reads a key with nothing after it as null.
        if name in data and (strict or is_required or data[name] is not None):
            values[name] = _convert(field.type, data[name], f"{key}.{name}", where, strict)
        elif is_required:
            raise invalid(where, f"{_named(f'{key}.{name}')} is missing", "Add it.")
    return shape(**values)


def _named(key: str) -> str:
    return f"'{key.lstrip('.')}'" if key else "the file"
