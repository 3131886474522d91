"""Reading YAML like aweb's parser: where text is expected, a number or boolean is read as text."""

from typing import Any, NamedTuple

import yaml

_TAG = "tag:yaml.org,2002:"


# Only these keys have a number or a boolean as their value. All others are read as text.
_TYPED_KEYS = ("default_count", "works_on_main", "tracks_main", "sandbox")


class _Scalar(NamedTuple):
    """A number or a boolean, with the text that it was written as."""

    written: str
    value: object


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Read an untagged date as text. No key needs a date, and an invalid one would fail."""
        # Only the newer stubs of PyYAML give this method types.
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call, unused-ignore]
        return f"{_TAG}str" if tag in (f"{_TAG}timestamp", f"{_TAG}value") else tag

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # PyYAML raises these errors when a value does not fit its tag, as in `!!int x`.
            why = f"the value is not a valid {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=why, problem_mark=node.start_mark) from error
        return _Scalar(node.value, value) if isinstance(value, bool | int | float) else value


def load(text: str, max_bytes: int, max_depth: int) -> Any:
    """Raises ValueError for bad YAML, and RecursionError for YAML that is nested too deeply."""
    try:
        _check_expansion(text, max_bytes, max_depth)
        return _unwrap_scalars(yaml.load(text, _Loader))
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from error


def _unwrap_scalars(value: object, key: object = None) -> object:
    if isinstance(value, _Scalar):
        return value.value if key in _TYPED_KEYS else value.written
    if isinstance(value, dict):  # A key with no value is treated as missing.
        pairs = ((k, v) for k, v in value.items() if v is not None)
        return {str(_unwrap_scalars(k)): _unwrap_scalars(v, k) for k, v in pairs}
    return [_unwrap_scalars(item) for item in value] if isinstance(value, list) else value


def _check_expansion(text: str, max_bytes: int, max_depth: int) -> None:
    """Check the size and depth of the YAML, counting each alias at its expanded size.

    This must happen before the YAML is loaded, because loading expands merge keys.
    """
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    size = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        if isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = size - start
        if len(open_collections) > max_depth:
            raise RecursionError
        if size > max_bytes:
            raise ValueError("is larger than 1 MiB once its aliases are expanded")
