"""Telling the markers that a conflict has left from those that are meant, as in a manual."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agenthome.git import hunks
from agenthome.git.runner import git, nul_joined

USUAL_SIZE = 7

# Git always puts a label after these two. Three of `>` are more likely to be Python's prompt.
_OUTER_MARKER = "^(<{3,}|>{7,}) "


class Block(NamedTuple):
    line: int
    size: int
    sides: tuple[tuple[str, ...], ...]
    """Two, or three in the diff3 styles."""


class Text(NamedTuple):
    blocks: list[Block]
    strays: list[int]
    """The line of each marker that is in no block."""
    plain: list[str]
    """The lines outside the blocks."""


def changed_paths(repo: Path, old: str, new: str) -> list[str]:
    """The files that have gained or lost a marker."""
    search = (f"-S{_OUTER_MARKER}", "--pickaxe-regex", "--diff-filter=d", "--ignore-submodules")
    return git(repo, "diff-tree", "-r", "-z", "--name-only", *search, old, new, "--").fields


def parse(content: bytes) -> Text:
    text = Text([], [], [])
    lines = [] if b"\0" in content else content.decode(errors="replace").split("\n")
    start = size = 0
    sides: list[list[str]] = []

    def give_up() -> None:
        if size >= USUAL_SIZE:
            text.strays.append(start)
        text.plain.extend(line for side in sides for line in side)

    for number, line in enumerate(lines, 1):
        opening = re.match("<{3,}(?= )", line)
        if opening and len(opening[0]) >= min(size, USUAL_SIZE):
            give_up()
            start, size, sides = number, len(opening[0]), [[]]
        elif sides and (line.rstrip() == "=" * size or line.startswith("|" * size + " ")):
            sides.append([])
        elif len(sides) > 1 and line.startswith(">" * size + " "):
            text.blocks.append(Block(start, size, tuple(map(tuple, sides))))
            size, sides = 0, []
        elif re.match(">{7,} ", line):
            text.strays.append(number)
        else:
            (sides[-1] if sides else text.plain).append(line)
    give_up()
    return text


def is_from_conflict(block: Block, text: Text, earlier: Iterable[Text]) -> bool:
    """A conflict puts markers around lines that the file had. An example brings its own lines."""
    sides, outside = [_lines(side) for side in block.sides], _lines(text.plain)
    swallowed = (_lines(version.plain) - outside for version in earlier)
    return any(hunks.is_mostly_in(side, lines) for lines in swallowed for side in sides)


def sizes(worktree: Path, paths: list[str]) -> dict[str, int]:
    """How long git makes the markers in each file."""
    command = ("check-attr", "-z", "--stdin", "conflict-marker-size")
    fields = git(worktree, *command, stdin=nul_joined(paths)).fields
    values = zip(fields[::3], fields[2::3], strict=True)
    return {path: int(value) if value.isdecimal() else USUAL_SIZE for path, value in values}


def _lines(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(str.rstrip, lines)))
