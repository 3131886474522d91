"""Reading YAML as aweb's own parser does: any scalar will do where text is wanted."""

from typing import Any, NamedTuple

import yaml

_TAG = "tag:yaml.org,2002:"


# In the files that we read, every other key holds text.
_TYPED_KEYS = ("default_count", "works_on_main", "tracks_main")


class _Scalar(NamedTuple):
    """A number or a boolean, with the text that it was written as."""

    written: str
    value: object


class _Loader(yaml.SafeLoader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """We have no use for dates, so an untagged one is text, even with a thirteenth month."""
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        return f"{_TAG}str" if tag in (f"{_TAG}timestamp", f"{_TAG}value") else tag

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            value = super().construct_object(node, deep)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # PyYAML lets these through when a value does not fit its tag, as in `!!int x`.
            why = f"the value is not a valid {node.tag.removeprefix(_TAG)}"
            raise yaml.MarkedYAMLError(problem=why, problem_mark=node.start_mark) from error
        return _Scalar(node.value, value) if isinstance(value, bool | int | float) else value


def load(text: str, max_bytes: int, max_depth: int) -> Any:
    """Raises ValueError for bad YAML, and RecursionError for YAML that is nested too deeply."""
    try:
        _check_expansion(text, max_bytes, max_depth)
        return _plain(yaml.load(text, _Loader))
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>",', "at")) from error


def _plain(value: object, key: object = None) -> object:
    if isinstance(value, _Scalar):
        return value.value if key in _TYPED_KEYS else value.written
    if isinstance(value, dict):  # A key with nothing after it counts as left out.
        return {str(_plain(k)): _plain(v, k) for k, v in value.items() if v is not None}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _check_expansion(text: str, max_bytes: int, max_depth: int) -> None:
    """Size up YAML with its aliases expanded, before loading it would expand its merge keys."""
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
        if len(opened) > max_depth:
            raise RecursionError
        if size > max_bytes:
            raise ValueError("is larger than 1 MiB once its aliases are expanded")
