"""Checking parsed data against a class with msgspec, with errors that name the key."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from agenthome.errors import InputError, did_you_mean, invalid_file
from agenthome.util.value import Value

T = TypeVar("T")

_KINDS = {
    "bool": "true or false",
    "int": "a whole number",
    "str": "text",
    "array": "a list",
    "object": "a table of keys",
}


class StrictTable(Value, forbid_unknown_fields=True):
    """A table in a file that people write, where an unknown key is most likely a typing error."""


def convert(data: object, shape: type[T], where: object) -> T:
    """`where` names the file, for the error."""
    try:
        return _convert(data, shape)
    except msgspec.ValidationError as error:
        with suppress(LookupError, TypeError):  # A key's own text can look like part of a path.
            raise _explain(str(error), data, shape, where) from error
        raise invalid_file(where, str(error)) from error
    except UnicodeError as error:
        raise invalid_file(where, "has a key that is not valid Unicode") from error


def to_json_data(value: object) -> Any:
    return msgspec.to_builtins(value, enc_hook=str)


def _convert(data: object, shape: type[T]) -> T:
    return msgspec.convert(data, shape, dec_hook=lambda _, text: Path(text))  # Our one custom type.


def _explain(message: str, data: Any, shape: Any, where: object) -> InputError:
    """msgspec gives the problem and its place only as text: "Expected `int` ... - at `$.a[0]`"."""
    problem, _, place = message.partition(" - at `")
    key = ""
    for step in re.findall(r"\.\w+|\[\d+\]|\[\.\.\.\]", place):
        step, data, shape = _descend(step, data, shape)
        key += step
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        known = list(get_type_hints(shape))
        hint = did_you_mean(unknown[1], known, f"The keys are: {', '.join(known)}.")
        return invalid_file(where, f"unknown key {_quoted(f'{key}.{unknown[1]}')}", hint)
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return invalid_file(where, f"{_quoted(f'{key}.{missing[1]}')} is missing", "Add it.")
    kind = re.match(r"Expected `(\w+)", problem)
    valid = _KINDS.get(kind[1]) if kind else None
    if problem.startswith("Invalid enum value"):
        valid = " or ".join(map(repr, get_args(_without_none(shape))))
    if valid:
        return invalid_file(where, f"{_quoted(key)} must be {valid}, not {data!r:.40}")
    return invalid_file(where, f"{_quoted(key)}: {problem}")


def _descend(step: str, data: Any, shape: Any) -> tuple[str, Any, Any]:
    """Follow one step of an error's path, through both the data and its class."""
    shape = _without_none(shape)
    if step.startswith("."):
        return step, data[step[1:]], get_type_hints(shape)[step[1:]]
    if step != "[...]":
        return step, data[int(step[1:-1])], get_args(shape)[0]
    # msgspec leaves out the key of a dict, so find the first value that fails.
    item_shape = get_args(shape)[1]
    for name, item in data.items():
        try:
            _convert(item, item_shape)
        except msgspec.ValidationError:
            return f".{name}", item, item_shape
    return "", data, shape


def _without_none(shape: Any) -> Any:
    return get_args(shape)[0] if type(None) in get_args(shape) else shape


def _quoted(key: str) -> str:
    return f"'{key.lstrip('.')}'" if key else "the file"
