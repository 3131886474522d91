"""Showing a diff in a terminal, with the pager and the colours that the user has set for git.

Git does not colour the diff itself, since its escape sequences could not be told from a file's.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from agenthome.cli.formatting import Span
from agenthome.git import gitconfig
from agenthome.git.runner import git
from agenthome.util.text import printable

_RESET = "\x1b[m"
# By their names in `color.diff.*`.
_GITS_COLOURS = {
    "meta": "\x1b[1m",
    "frag": "\x1b[36m",
    "old": "\x1b[31m",
    "new": "\x1b[32m",
    "commit": "\x1b[33m",
}
_BOOLEANS = ("true", "yes", "on", "1", "false", "no", "off", "0", "")


def show(lines: Iterable[Sequence[Span]], repo: Path) -> None:
    """A span's style is a name from `color.diff.*`. `repo` is where git's settings are read."""
    config = dict(gitconfig.entries(repo))
    pager = _pager(repo, config)
    takes_colour = pager is None or gitconfig.is_true(config.get("color.pager", "true"))
    colours = _colours(repo) if takes_colour else {}
    text = "".join(_drawn(line, colours) for line in lines)
    raw = text.encode(sys.stdout.encoding or "utf-8", "backslashreplace")
    if not (raw and pager and _page(pager, raw)):
        sys.stdout.buffer.write(raw)
        sys.stdout.buffer.flush()


def _drawn(line: Sequence[Span], colours: Mapping[str, str]) -> str:
    parts = []
    for text, style in line:
        shown, colour = printable(text, keep="\t"), colours.get(style)
        parts.append(f"{colour}{shown}{_RESET}" if colour and shown else shown)
    return "".join(parts) + "\n"


def _pager(repo: Path, config: Mapping[str, str | None]) -> str | None:
    """`pager.diff` turns the pager on or off, or else takes the place of `core.pager`."""
    for_diff, override = config.get("pager.diff"), {}
    if for_diff is not None and for_diff.lower() not in _BOOLEANS:
        override = {"core.pager": for_diff}
    elif for_diff is not None and not gitconfig.is_true(for_diff):
        return None
    command = git(repo, "var", "GIT_PAGER", config=override, check=False).text
    return None if command in ("", "cat") else command


def _colours(repo: Path) -> dict[str, str]:
    if os.environ.get("NO_COLOR"):
        return {}
    if git(repo, "config", "--get-colorbool", "color.diff", "true", check=False).text != "true":
        return {}
    query = ("config", "-z", "--type=color", "--get-regexp", r"^color\.diff\.")
    rows = (row.partition("\n") for row in git(repo, *query, check=False).fields)
    chosen = {key.removeprefix("color.diff."): sequence for key, _, sequence in rows}
    return {**_GITS_COLOURS, "context": chosen.get("plain", ""), **chosen}


def _page(command: str, text: bytes) -> bool:
    """Returns False if there is no such pager."""
    env = {"LESS": "FRX", "LV": "-c", "GIT_PAGER_IN_USE": "true", **os.environ}
    # Ctrl-C is for the pager. If it ended us, the shell and the pager would both read the keys.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with suppress(BrokenPipeError):
            return subprocess.run(command, shell=True, input=text, env=env).returncode != 127
        return True
    finally:
        signal.signal(signal.SIGINT, before)
