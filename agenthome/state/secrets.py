"""An agent's secrets: one private file for each, in the home's `.agenthome` folder."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass, replace
from pathlib import Path

from agenthome.errors import AgenthomeError
from agenthome.state import agents, identity
from agenthome.util import files

KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,127}")
GIT_TOKEN = "GIT_TOKEN"

_KEY_LIKE = re.compile(r"(?i)(?:^|_)(?:(?:API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS)(?:_|$)")

# A line's end, with the padding and the borders of a box on either side of it.
_LINE_BREAK = r"(?:[ │┃]*\n[ │┃]*)?"


def path(home: Path, key: str) -> Path:
    return home / identity.SECRETS / key


def values(home: Path) -> dict[str, str]:
    stored = {file.name: files.read(file) for file in sorted((home / identity.SECRETS).glob("*"))}
    return {key: os.fsdecode(raw) for key, raw in stored.items() if raw and KEY.fullmatch(key)}


def current_and_former(home: Path) -> dict[str, str]:
    """The values to mask and search for. A replaced value may still be in a file or a process."""
    secrets = values(home)
    for number, file in enumerate(sorted((home / identity.SECRETS).glob("*.former-*")), 1):
        if raw := files.read(file):
            secrets[f"{file.stem}, former value {number}"] = os.fsdecode(raw)
    return secrets


def put(home: Path, key: str, value: str) -> None:
    file = path(home, key)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    if (old := files.read(file)) and old != os.fsencode(value):
        files.write(file.with_suffix(f".former-{files.random_hex()}"), old, 0o600)
    files.write(file, os.fsencode(value), 0o600)


def remove(home: Path, key: str) -> None:
    for file in (*path(home, key).parent.glob(f"{key}.former-*"), path(home, key)):
        file.unlink()


def of_team(store: Path) -> dict[str, str]:
    team = agents.readable(store)
    return {
        f"{r.name}'s {key}": value
        for r in team
        for key, value in current_and_former(r.home).items()
    }


def key_like(names: Iterable[str]) -> list[str]:
    """The variables whose names suggest that they hold a key or a password."""
    return sorted(name for name in names if _KEY_LIKE.search(name))


def in_environment(env: Mapping[str, str]) -> dict[str, str]:
    """The values that look like keys, such as a model provider's. A path to a key is not one."""
    return {n: env[n] for n in key_like(env) if len(env[n]) >= 16 and not env[n].startswith("/")}


def to_mask_for(store: Path, home: Path) -> dict[str, str]:
    """The secrets to mask in an agent's output. It can read its teammates', so those count too."""
    return in_environment(os.environ) | of_team(store) | current_and_former(home)


def mask(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret's value with its name.

    Output is masked line by line, so each long line of a multi-line secret is also masked alone.
    """
    names = {
        part: key
        for key, value in secrets.items()
        for part in (value, *(line for line in value.splitlines() if len(line) >= 12))
    }
    if not names:
        return text
    longest_first = sorted(names, key=len, reverse=True)
    return re.sub("|".join(map(re.escape, longest_first)), lambda m: f"[{names[m[0]]}]", text)


def mask_wrapped(screen: str, secrets: Mapping[str, str]) -> str:
    """Like `mask`, but also finds a value that a terminal interface has broken over lines."""
    screen = mask(screen, secrets)
    for value, key in {value: key for key, value in secrets.items()}.items():
        if 12 <= len(value) <= 4096:
            pattern = _LINE_BREAK.join(map(re.escape, value))
            screen = re.sub(pattern, f"[{key}]".replace("\\", "\\\\"), screen)
    return screen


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
