"""The lines in which versions of a file differ, for any number of versions in two runs of git."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from agenthome.git.history import ABSENT
from agenthome.git.objects import TreeEntry, as_lines
from agenthome.git.runner import git
from agenthome.git.status import SUBMODULE

Pair = tuple[TreeEntry, TreeEntry]


class Hunk(NamedTuple):
    """Lines that replace others. A file that is binary or empty has its id as its only line."""

    start: int
    """How many lines of the old version come before it."""
    removed: tuple[str, ...]
    added: tuple[str, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.removed)

    def meets(self, other: "Hunk") -> bool:
        """Whether two hunks on one version share a line, or one inserts where the other is."""
        if self.removed and other.removed:
            return self.start < other.end and other.start < self.end
        return self.start <= other.end and other.start <= self.end

    def covers(self, other: "Hunk") -> bool:
        return self.start <= other.start and other.end <= self.end


def between(repo: Path, pairs: Iterable[Pair]) -> dict[Pair, list[Hunk]]:
    """The hunks that turn the first of each pair into the second. Modes are left out."""
    found: dict[Pair, list[Hunk]] = {pair: [] for pair in pairs}
    differing = [(old, new) for old, new in found if old.id != new.id]
    if not differing:
        return found
    # Two trees have the versions, and each pair's number is its name in them.
    rows = [*_tree_rows(old for old, _ in differing), "", *_tree_rows(new for _, new in differing)]
    two_trees = git(repo, "mktree", "--batch", "--missing", stdin=as_lines([*rows, ""])).lines
    options = ("-p", "-U0", "--no-renames", "--ignore-submodules=none")
    patches = git(repo, "diff-tree", *options, *two_trees, env={"GIT_DIFF_OPTS": ""}).text
    for patch in f"\n{patches}".split("\ndiff --git a/")[1:]:
        old, new = pair = differing[int(patch.partition(" ")[0])]
        found[pair] += _parse(patch) or [Hunk(0, _as_one_line(old), _as_one_line(new))]
    return found


def meeting(diff: Sequence[Hunk], hunk: Hunk) -> list[Hunk]:
    """Those of a diff's hunks that meet this one. A lock file can have thousands."""
    first = bisect_left(diff, hunk.start, key=lambda other: other.end)
    last = bisect_right(diff, hunk.end, key=lambda other: other.start)
    return list(filter(hunk.meets, diff[first:last]))


def words(lines: Iterable[str]) -> Counter[str]:
    return Counter(re.findall(r"\w+|\S", "\n".join(lines)))


def substance(lines: Iterable[str]) -> Counter[str]:
    """The lines that have a word in them, without the spaces and quotes that formatters change."""
    return Counter(re.sub(r"[\s'\"]", "", line) for line in lines if re.search(r"\w", line))


def is_mostly_in(part: Counter[str], whole: Counter[str]) -> bool:
    return 2 * (part & whole).total() > part.total()


def _tree_rows(entries: Iterable[TreeEntry]) -> Iterable[str]:
    for number, entry in enumerate(entries):
        if entry.mode == SUBMODULE:
            yield f"{SUBMODULE} commit {entry.id}\t{number}"
        elif entry.mode != ABSENT:
            yield f"100644 blob {entry.id}\t{number}"


def _parse(patch: str) -> list[Hunk]:
    hunks = []
    for text in re.split(r"\n(?=@@ )", patch)[1:]:
        header, *lines = text.split("\n")
        removed = tuple(line[1:] for line in lines if line.startswith("-"))
        added = tuple(line[1:] for line in lines if line.startswith("+"))
        # The header has the first line that is removed, or else the line before the new ones.
        number = int(re.split("[-, ]+", header)[1])
        hunks.append(Hunk(number - 1 if removed else number, removed, added))
    return hunks


def _as_one_line(entry: TreeEntry) -> tuple[str, ...]:
    return () if entry.mode == ABSENT else (entry.id,)
