"""Reading and writing git's configuration."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from agenthome.git.runner import NO_HOOKS, git


def entries(repo: Path, *scope: str) -> list[tuple[str, str]]:
    """Every setting, in the order that git reads them."""
    fields = git(repo, "config", *scope, "--list", "-z").fields
    rows = (field.partition("\n") for field in fields)
    settings = [(key, value if has_value else "true") for key, has_value, value in rows]
    # The settings that the runner adds come last. Drop them, because the user did not set them.
    added = [(key.lower(), value) for key, value in NO_HOOKS.items()]
    return settings[: -len(added)] if settings[-len(added) :] == added else settings


def edit(repo: Path, *args: str) -> None:
    """Run `git config --local`, and retry if it fails.

    Any agent's `git config` may hold the lock on the config file, and git does not wait for it.
    """
    for tries_left in reversed(range(100)):
        if git(repo, "config", "--local", *args, check=not tries_left, shield=True).ok:
            return
        time.sleep(0.05)


def is_true(value: str | None) -> bool:
    return (value or "").lower() in ("true", "yes", "on", "1")


def text(settings: Iterable[tuple[str, object]]) -> str:
    """Settings in git's syntax, written so that git reads back exactly these values."""
    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        title = f"{section} {_quoted(subsection)}" if subsection else section
        lines.append(f"[{title}]\n\t{name} = {_quoted(str(value))}\n")
    return "".join(lines)


def parameter(key: str, value: object) -> str:
    """One setting for GIT_CONFIG_PARAMETERS, whose quoting is stricter than a shell's."""
    return "=".join("'" + str(text).replace("'", "'\\''") + "'" for text in (key, value))


def ignore_file(config: Mapping[str, str]) -> Path:
    """The user's own ignore rules. The path may be relative to the checkout."""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/ignore")
    return Path(config.get("core.excludesfile", default)).expanduser()


def literal_pattern(path: str) -> str:
    """A pattern that matches only this path, for `includeIf` or an exclude file."""
    return re.sub(r"([\\*?\[])", r"\\\1", path)


def _quoted(value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
