"""Telling the markers that a conflict has left from those that are meant, as in a manual."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from agenthome.git import history, hunks, objects
from agenthome.git.history import ABSENT, Edit
from agenthome.git.runner import git, nul_joined

_USUAL_SIZE = 7

# Git always puts a label after the outer two. Three of `>` are more likely to be Python's prompt.
_MARKER = "^((<{3,}|>{7,}) |={7}\r?$)"


class _Block(NamedTuple):
    line: int
    size: int
    sides: list[list[str]]
    """Two, or three in the diff3 styles."""


class _Text(NamedTuple):
    blocks: list[_Block]
    strays: list[int]
    """The line of each marker that is in no block."""
    plain: list[str]
    """The lines outside the blocks."""
    lines: list[str]


class Leftover(NamedTuple):
    path: str
    line: int
    is_certain: bool
    """False for a lone marker that no merge is known to have written."""


def changed_paths(repo: Path, old: str, new: str) -> list[str]:
    """The files that have gained or lost a marker."""
    search = (f"-S{_MARKER}", "--pickaxe-regex", "--diff-filter=d", "--ignore-submodules")
    return git(repo, "diff-tree", "-r", "-z", "--name-only", *search, old, new, "--").fields


def leftovers(worktree: Path, paths: list[str], main: str, result: str) -> list[Leftover]:
    """The first marker that a conflict has left in each of these files of `result`.

    After a rebase or a squash, only the worktree's reflog has the versions that conflicted.
    """
    work = {edit.path: edit for edit in history.edits(worktree, [f"{result} {main}"])}
    deleted = {path for path, edit in work.items() if edit.new.mode == ABSENT}
    former = (entry.commit for entry in history.reflog(worktree, "HEAD", "refs/stash"))
    unlanded = history.parents_since(worktree, [result, *former], main)
    edits = history.edits(worktree, unlanded, {*paths, *deleted})
    found = []
    for path, size in _sizes(worktree, paths).items():
        old, new = work[path].old, work[path].new
        names = {path, *deleted} if old.mode == ABSENT else {path}  # It may have been renamed.
        relevant = [e for e in (*work.values(), *edits) if e.path in names]
        versions = {version for edit in relevant for version in (edit.old, edit.new)}
        blobs = [version.id for version in versions if version.mode.startswith("100")]
        texts = {blob: _parse(content) for blob, content in objects.contents(worktree, blobs)}
        if new.id not in texts:
            continue
        if line := _left_by_merge(texts[new.id], size, [e for e in edits if e.path == path], texts):
            found.append(Leftover(path, line, is_certain=True))
        else:
            found += _first(path, size, texts[new.id], texts.get(old.id), list(texts.values()))
    return found


def _left_by_merge(text: _Text, size: int, edits: list[Edit], texts: dict[str, _Text]) -> int:
    """The line of a marker that came with a merge and from neither parent. 0 if there is none."""
    marker = re.compile(rf"([<|>])\1{{{size - 1}}} |={{{size}}}\r?$")

    def markers(lines: Iterable[str]) -> Counter[str]:
        return Counter(filter(marker.match, lines))

    for _, group in groupby(edits, lambda edit: edit.commit):
        by_parent = list(group)
        if len(by_parent) > 1 and (merged := texts.get(by_parent[0].new.id)):
            parents = (texts[edit.old.id] for edit in by_parent if edit.old.id in texts)
            inherited = markers(line for parent in parents for line in parent.lines)
            if left := (markers(merged.lines) & markers(text.lines)) - inherited:
                return min(map(text.lines.index, left)) + 1
    return 0


def _first(
    path: str, size: int, text: _Text, mains: _Text | None, versions: list[_Text]
) -> list[Leftover]:
    on_main = [block.sides for block in mains.blocks] if mains else []
    for block in text.blocks:
        # Git's own way to allow markers in a file is to set another size for the real ones.
        is_allowed = block.size == _USUAL_SIZE != size or block.sides in on_main
        if not is_allowed and _is_from_conflict(block, text, versions):
            return [Leftover(path, block.line, is_certain=True)]
    if mains is None or mains.blocks or mains.strays or text.blocks or size != _USUAL_SIZE:
        return []
    return [Leftover(path, line, is_certain=False) for line in sorted(text.strays)[:1]]


def _is_from_conflict(block: _Block, text: _Text, versions: list[_Text]) -> bool:
    """A conflict puts markers around lines that the file had. An example brings its own lines."""
    sides, outside = [_counted(side) for side in block.sides], _counted(text.plain)
    swallowed = (_counted(version.plain) - outside for version in versions)
    return any(hunks.is_mostly_in(side, lines) for lines in swallowed for side in sides)


def _parse(content: bytes) -> _Text:
    lines = [] if b"\0" in content else content.decode(errors="replace").split("\n")
    text = _Text([], [], [], lines)
    is_fenced, number = False, 0
    while number < len(lines):
        line = lines[number]
        if block := _block_at(lines, number):
            text.blocks.append(block)
            number += sum(len(side) + 1 for side in block.sides)
        elif re.match("(<{7,}|>{7,}) ", line) and not is_fenced:
            text.strays.append(number + 1)
        else:
            text.plain.append(line)
            is_fenced ^= line.startswith("```")
        number += 1
    return text


def _block_at(lines: list[str], start: int) -> _Block | None:
    opening = re.match("<{3,}(?= )", lines[start])
    if opening is None:
        return None
    size = len(opening[0])
    sides: list[list[str]] = [[]]
    for line in islice(lines, start + 1, None):
        if line.startswith("<" * size + " "):
            break
        if line.startswith(">" * size + " ") and len(sides) > 1:
            return _Block(start + 1, size, sides)
        if line.rstrip() == "=" * size or line.startswith("|" * size + " "):
            sides.append([])
        else:
            sides[-1].append(line)
    return None


def _sizes(worktree: Path, paths: list[str]) -> dict[str, int]:
    """How long git makes the markers in each file."""
    command = ("check-attr", "-z", "--stdin", "conflict-marker-size")
    fields = git(worktree, *command, stdin=nul_joined(paths)).fields
    values = zip(fields[::3], fields[2::3], strict=True)
    return {path: int(value) if value.isdecimal() else _USUAL_SIZE for path, value in values}


def _counted(lines: Iterable[str]) -> Counter[str]:
    return Counter(filter(None, map(str.rstrip, lines)))
