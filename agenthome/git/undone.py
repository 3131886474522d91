"""Finding the commits of main that a branch has taken in, and whose changes it then takes back.

Every version of a file is compared with main's, so all hunks count lines in the same text. A hunk
of the work undoes a commit in either of two ways:

- It puts back the lines that were there before the commit.
- It replaces the commit's lines with those of a *draft*: a version of the branch from before it had
  the commit. That is what taking one side of a conflict does.

Any other hunk on the commit's lines was written on top of them, and is ordinary work.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from agenthome.git import history, hunks
from agenthome.git.history import ABSENT, Edit
from agenthome.git.hunks import Hunk, is_mostly_in, substance, words
from agenthome.git.objects import TreeEntry
from agenthome.git.runner import git

_MAX_EDITS_OF_A_FILE, _MAX_DRAFTS = 50, 50


class Draft(NamedTuple):
    commit: str
    became: str
    """The merge that it is a parent of. For a commit that was rewritten, the finished work."""


def drafts(
    tip: str, result: str, former_tips: Sequence[str], unlanded: dict[str, list[str]]
) -> list[Draft]:
    """A branch's drafts. `unlanded` has the parents of the commits of all its tips."""
    found, on_branch, waiting = [], set(), [tip]
    while waiting:
        commit = waiting.pop()
        if commit in unlanded and commit not in on_branch:
            on_branch.add(commit)
            parents = unlanded[commit]
            waiting += parents
            if len(parents) > 1:
                found += [Draft(parent, commit) for parent in parents if parent in unlanded]
    rewritten = [c for c in dict.fromkeys(former_tips) if c in unlanded and c not in on_branch]
    return found[:_MAX_DRAFTS] + [Draft(commit, result) for commit in rewritten[:_MAX_DRAFTS]]


class Search:
    """`work` is what the branch would do to `main`, and `landed` has main's edits, newest first."""

    def __init__(
        self, repo: Path, main: str, work: list[Edit], landed: list[Edit], drafts: list[Draft]
    ) -> None:
        self._repo, self._main, self._drafts = repo, main, drafts
        self._work = {edit.path: edit for edit in work}
        self._landed = defaultdict[str, list[Edit]](list)
        for edit in landed:
            self._landed[edit.path].append(edit)
        for edits in self._landed.values():
            del edits[_MAX_EDITS_OF_A_FILE:-1]  # A stale file goes back as far as the oldest.
        self._lacked_by: dict[str, set[str]] = {}

    def undone(self) -> set[Edit]:
        return {edit for path in self._landed for edit in self._undone_in(path)}

    def _undone_in(self, path: str) -> Iterator[Edit]:
        work, edits = self._work[path], self._landed[path]
        if ABSENT != work.new.mode != work.old.mode != ABSENT:
            yield from (e for e in edits if e.old.mode == work.new.mode != e.new.mode)
        for hunk in self._diff(path, work.new):
            there = [e for e in edits if self._at(hunk, path, e.old) != self._at(hunk, path, e.new)]
            while there and not self._undoes(hunk, there[-1]):
                there.pop()
            yield from there  # Whatever was built on an undone edit is lost with it.

    def _undoes(self, hunk: Hunk, edit: Edit) -> bool:
        before, after = self._at(hunk, edit.path, edit.old), self._at(hunk, edit.path, edit.new)
        inverse = [old for old in before if old not in after]
        if any(_brings_back(hunk, old) for old in inverse):
            return True
        if hunk in inverse and self._work[edit.path].new == edit.old and not _has_words(hunk):
            return True
        if hunk in inverse:
            is_lost = _has_words(hunk) and not self._is_reworked(edit)
        else:
            is_lost = _opposes(hunk, before, after) and self._is_from_draft(hunk, edit)
        brought = substance(_removed(before)) - substance(_removed(after))
        return is_lost and not self._has_moved(brought & substance(hunk.removed), edit)

    def _is_from_draft(self, hunk: Hunk, edit: Edit) -> bool:
        for draft in self._drafts:
            if all(hunk in self._diff(edit.path, self._version(c, edit.path)) for c in draft):
                if self._lacks(draft.commit, edit) and not self._lacks(draft.became, edit):
                    return True
        return False

    def _is_reworked(self, edit: Edit) -> bool:
        """Work that builds on some of an edit's lines may have no use for others, like an import."""
        path = edit.path
        inverse = set(self._diff(path, edit.old)) - set(self._diff(path, edit.new))
        for hunk in set(self._diff(path, self._work[path].new)) - inverse:
            for old in (old for old in inverse if hunk.removed and old.removed and old.meets(hunk)):
                new_words = words(old.removed) - words(old.added)
                kept = new_words & words(hunk.removed) & words(hunk.added)
                if any(word.isidentifier() for word in kept) and not self._is_from_draft(
                    hunk, edit
                ):
                    return True
        return False

    def _has_moved(self, lines: Counter[str], edit: Edit) -> bool:
        """Whether the work adds these lines again, wherever that is."""
        places = [path for path, added in self._added.items() if lines.keys() & added.keys()]
        found = Counter[str]()
        for path in places:
            if path == edit.path or not self._was_written_without(path, edit):
                found += self._added[path]
        return is_mostly_in(lines, found)

    def _was_written_without(self, path: str, edit: Edit) -> bool:
        same = (d for d in self._drafts if self._version(d.commit, path) == self._work[path].new)
        return any(self._lacks(draft.commit, edit) for draft in same)

    def _lacks(self, commit: str, edit: Edit) -> bool:
        if commit not in self._lacked_by:
            missing = git(self._repo, "rev-list", self._main, f"^{commit}", "--")
            self._lacked_by[commit] = set(missing.lines)
        return edit.commit in self._lacked_by[commit]

    def _at(self, hunk: Hunk, path: str, version: TreeEntry) -> list[Hunk]:
        """How a version differs from main's at this hunk's lines."""
        return list(filter(hunk.meets, self._diff(path, version)))

    def _diff(self, path: str, version: TreeEntry) -> list[Hunk]:
        return self._diffs[self._work[path].old, version]

    def _version(self, commit: str, path: str) -> TreeEntry:
        return self._in_drafts.get((commit, path), self._work[path].old)

    @cached_property
    def _in_drafts(self) -> dict[tuple[str, str], TreeEntry]:
        comparisons = {f"{commit} {self._main}" for draft in self._drafts for commit in draft}
        return {
            (e.commit, e.path): e.new for e in history.edits(self._repo, comparisons, self._work)
        }

    @cached_property
    def _diffs(self) -> dict[hunks.Pair, list[Hunk]]:
        pairs = []
        for path, edits in self._landed.items():
            work = self._work[path]
            versions = {work.old, work.new, *(e.old for e in edits), *(e.new for e in edits)}
            versions |= {self._version(commit, path) for draft in self._drafts for commit in draft}
            pairs += [(work.old, version) for version in versions]
        return hunks.between(self._repo, pairs)

    @cached_property
    def _added(self) -> dict[str, Counter[str]]:
        """The lines that the work adds to each file."""
        diffs = hunks.between(self._repo, [(work.old, work.new) for work in self._work.values()])
        return {
            path: substance(line for hunk in diffs[work.old, work.new] for line in hunk.added)
            for path, work in self._work.items()
        }


def _brings_back(hunk: Hunk, old: Hunk) -> bool:
    """Whether a hunk restores old lines, perhaps together with an edit beside them."""
    if hunk == old:
        return bool(substance(old.added))
    is_back = is_mostly_in(substance(old.added), substance(hunk.added) - substance(hunk.removed))
    return hunk.covers(old) and is_back and not substance(old.removed) & substance(hunk.added)


def _opposes(hunk: Hunk, before: list[Hunk], after: list[Hunk]) -> bool:
    """Whether a hunk drops a word that an edit added, or has one that it removed."""
    then, now = _net_words(before), _net_words(after)
    return any(net * (now[word] - then[word]) < 0 for word, net in _net_words([hunk]).items())


def _net_words(diff: list[Hunk]) -> Counter[str]:
    net = words(line for hunk in diff for line in hunk.added)
    net.subtract(words(_removed(diff)))
    return net


def _removed(diff: list[Hunk]) -> Iterator[str]:
    return (line for hunk in diff for line in hunk.removed)


def _has_words(hunk: Hunk) -> bool:
    return bool(substance([*hunk.removed, *hunk.added]))
