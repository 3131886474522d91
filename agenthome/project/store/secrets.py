"""An agent's secrets: one private file for each, in the home's `.agenthome` folder."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import is_dataclass, replace
from functools import lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from urllib.parse import quote, quote_plus

from agenthome.errors import AgenthomeError
from agenthome.project.store import identity, records
from agenthome.util import files
from agenthome.util.text import printable

KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
GIT_TOKEN = "GIT_TOKEN"

_KEY_LIKE = re.compile(r"(?i)(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(?:_|$)")

# Less of a value than this could be any text.
_SHORTEST_PART = 12
# A shorter start may be shared with innocent text, as that of a URL is.
_TELLING_START = 64
# A line's end, with the padding and the borders of a box on either side of it.
_LINE_BREAK = r"(?:[ │┃]*\n[ │┃]*)?"


def path(home: Path, key: str) -> Path:
    return home / identity.SECRETS / key


def values(home: Path) -> dict[str, str]:
    return {file.name: value for file, value in _read(home, "*") if KEY.fullmatch(file.name)}


def current_and_former(home: Path) -> dict[str, str]:
    """The values to mask and search for. A replaced value may still be in a file or a process."""
    return values(home) | _numbered(_read(home, "*.former-*"), "former value")


def put(home: Path, key: str, value: str) -> None:
    file = path(home, key)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    if (old := files.read(file)) and old != os.fsencode(value):
        files.write(file.with_suffix(f".former-{files.random_hex()}"), old, 0o600)
    files.write(file, os.fsencode(value), 0o600)


def remove(home: Path, key: str) -> None:
    for file in (*path(home, key).parent.glob(f"{key}.former-*"), path(home, key)):
        file.unlink()


def remember_teammates(home: Path, key: str, value: str) -> None:
    """On a host, have a teammate's value masked, since the agent's window may still show it."""
    (home / identity.SECRETS).mkdir(mode=0o700, exist_ok=True)
    files.write(path(home, f"{key}.teammates-{files.random_hex()}"), value, 0o600)


def of_team(store: Path) -> dict[str, str]:
    team = records.readable(store)
    teammates = [found for record in team for found in _read(record.home, "*.teammates-*")]
    secrets = _numbered(teammates, "value")
    for record in team:
        for key, value in current_and_former(record.home).items():
            secrets[f"{record.name}'s {key}"] = value
    return secrets


def key_in(name: str) -> str:
    """The variable in a name such as "ana's KEY, former value 1"."""
    return name.partition(",")[0].rpartition(" ")[2]


def _read(home: Path, pattern: str) -> list[tuple[Path, str]]:
    stored = sorted((home / identity.SECRETS).glob(pattern))
    return [(file, os.fsdecode(raw)) for file in stored if (raw := files.read(file))]


def _numbered(found: list[tuple[Path, str]], what: str) -> dict[str, str]:
    return {f"{file.stem}, {what} {n}": value for n, (file, value) in enumerate(found, 1)}


def key_like(names: Iterable[str]) -> list[str]:
    """The variables whose names suggest that they hold a key or a password."""
    return sorted(name for name in names if _KEY_LIKE.search(name))


def in_environment(env: Mapping[str, str]) -> dict[str, str]:
    """The values that look like keys, such as a model provider's. A path to a key is not one."""
    return {n: env[n] for n in key_like(env) if len(env[n]) >= 16 and not _is_path(env[n])}


def _is_path(value: str) -> bool:
    """A key in base64, such as AWS gives, can start with a slash too."""
    may_be_key = re.fullmatch(r"[A-Za-z0-9+/]{40,}=*", value) and not os.path.exists(value)
    return value.startswith("/") and not may_be_key


def to_mask_for(store: Path, home: Path) -> dict[str, str]:
    """The secrets to mask in an agent's output. It can read its teammates', so those count too."""
    return in_environment(os.environ) | of_team(store) | current_and_former(home)


class Finder:
    """Finds secrets in text, also where they are escaped, broken over lines or cut off."""

    def __init__(self, secrets: Mapping[str, str], *, wrapped: bool = True) -> None:
        self._forms = {form: name for name, value in secrets.items() for form in _forms(value)}
        long = {value: name for name, value in secrets.items() if len(value) >= _SHORTEST_PART}
        self._long, self._is_wrapped = long, wrapped

    def spans(self, text: str) -> list[tuple[int, int, str]]:
        """The start, end and name of each, in order. Those that overlap are joined."""
        joined: list[tuple[int, int, str]] = []
        for start, end, name in sorted(self._all_spans(text), key=lambda s: (s[0], -s[1])):
            if joined and start < joined[-1][1]:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]), joined[-1][2])
            else:
                joined.append((start, end, name))
        return joined

    def replace(self, text: str, label: Callable[[str], str]) -> str:
        parts, done = [], 0
        for start, end, name in self.spans(text):
            parts += [text[done:start], label(name)]
            done = end
        return "".join([*parts, text[done:]])

    def _all_spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        for form, name in self._forms.items():
            if form in text:
                yield from ((*match.span(), name) for match in re.finditer(re.escape(form), text))
        for value, name in self._long.items():
            start = -1
            while (start := text.find(value[:_SHORTEST_PART], start + 1)) >= 0:
                kept = sum(takewhile(bool, map(eq, value, text[start : start + len(value)])))
                if kept >= _TELLING_START or text.startswith("…", start + kept):
                    yield start, start + kept, name
            if self._is_wrapped and "\n" in text and len(value) <= 4096:
                pattern = _LINE_BREAK.join(map(re.escape, value))
                yield from ((*match.span(), name) for match in re.finditer(pattern, text))


@lru_cache(maxsize=4096)
def _forms(value: str) -> frozenset[str]:
    """Output is masked line by line, so each long line of a value counts by itself too."""
    forms = set()
    for part in (value, *(line for line in value.splitlines() if len(line) >= _SHORTEST_PART)):
        in_json, raw = json.dumps(part)[1:-1], files.as_bytes(part)
        forms |= {part, printable(part), printable(part, keep="\n\t"), repr(part)[1:-1]}
        forms |= {in_json, in_json.replace("/", "\\/"), json.dumps(part, ensure_ascii=False)[1:-1]}
        forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return frozenset(forms)


def mask(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret's value with its name."""
    return Finder(secrets, wrapped=False).replace(text, "[{}]".format)


def mask_wrapped(screen: str, secrets: Mapping[str, str]) -> str:
    """Like `mask`, but also finds a value that a terminal interface has broken over lines."""
    return Finder(secrets).replace(screen, "[{}]".format)


def mask_error(error: AgenthomeError, secrets: Mapping[str, str]) -> None:
    error.message, error.hint = mask(error.message, secrets), mask(error.hint, secrets)
    error.details = {key: _mask_all(value, secrets) for key, value in error.details.items()}
    error.args = (error.code, error.message, error.hint)


def _mask_all(value: object, secrets: Mapping[str, str]) -> object:
    if isinstance(value, list | tuple):
        return tuple(_mask_all(item, secrets) for item in value)
    if isinstance(value, dict):
        return {key: _mask_all(item, secrets) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{k: _mask_all(v, secrets) for k, v in vars(value).items()})
    return mask(value, secrets) if isinstance(value, str) else value


def found_in(content: bytes, secrets: Mapping[str, str]) -> list[str]:
    return [key for key, value in secrets.items() if os.fsencode(value) in content]


def found_in_file(file: Path, secrets: Mapping[str, str]) -> list[str]:
    if file.is_symlink() or not file.is_file():
        return found_in(os.fsencode(files.link_target(file) or ""), secrets)
    overlap = max(len(os.fsencode(value)) for value in secrets.values())
    keys, window = set(), b""
    with file.open("rb") as source:
        while chunk := source.read(1 << 20):
            window = window[-overlap:] + chunk
            keys.update(found_in(window, secrets))
    return sorted(keys)
