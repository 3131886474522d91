"""Finding the commits of main that a branch has taken in, and whose changes it then takes back.

Every version of a file is compared with main's, so all hunks count lines in the same text. A hunk
of the work undoes a commit in one of three ways:

- It puts back the lines that were there before the commit.
- It replaces the commit's lines with those of a *draft*: a version of the branch from before it had
  the commit. That is what taking one side of a conflict does.
- It is an edit of the text from before the commit, as when a stale copy of the file is committed.

Any other hunk on the commit's lines was written on top of them, and is ordinary work.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from agenthome.git import history, hunks
from agenthome.git.history import ABSENT, Edit, ReflogEntry
from agenthome.git.hunks import Hunk, is_mostly_in, substance, words
from agenthome.git.objects import TreeEntry
from agenthome.git.runner import git

_MAX_EDITS, _MAX_DRAFTS = 50, 50
_MAX_NOTE_LINES, _MIN_NOTE_WIDTH = 20, 15


class Draft(NamedTuple):
    commit: str
    became: str
    """The merge that it is a parent of. For a commit that was rewritten, a later tip."""


class Branch(NamedTuple):
    tip: str
    result: str
    """Its merge with main."""
    reflog: Sequence[ReflogEntry]
    parents: dict[str, list[str]]
    """The parents of each commit that the branch has had and main lacks."""

    def commits(self, tip: str) -> list[str]:
        """Those that a tip has and main lacks."""
        found: dict[str, None] = {}
        waiting = [tip]
        while waiting:
            commit = waiting.pop()
            if commit in self.parents and commit not in found:
                found[commit] = None
                waiting += self.parents[commit]
        return list(found)

    def drafts(self) -> list[Draft]:
        current = self.commits(self.tip)
        merges = [commit for commit in current if len(self.parents[commit]) > 1]
        merged = [
            Draft(p, merge) for merge in merges for p in self.parents[merge] if p in self.parents
        ]
        gone = self.parents.keys() - current
        rewritten = [step for _, step in self._steps() if step.commit in gone][:_MAX_DRAFTS]
        finished = [Draft(step.commit, self.result) for step in rewritten]
        return list(dict.fromkeys(merged[:_MAX_DRAFTS] + finished + rewritten))

    def resets(self) -> list[Draft]:
        """A reset can take in commits and leave the files as they were."""
        return [step for action, step in self._steps() if action.startswith("reset:")][:_MAX_DRAFTS]

    def _steps(self) -> Iterator[tuple[str, Draft]]:
        """Each move of the branch, from its old tip to the next that has work. Newest first."""
        became = self.result
        for entry, previous in pairwise(self.reflog):
            if entry.commit in self.parents:
                became = entry.commit
            yield entry.action, Draft(previous.commit, became)


class Search:
    """`work` is what the branch would do to `main`, and `landed` has main's edits, newest first."""

    def __init__(
        self, repo: Path, main: str, branch: Branch, work: list[Edit], landed: list[Edit]
    ) -> None:
        self._repo, self._main, self._branch, self._drafts = repo, main, branch, branch.drafts()
        self._resets = branch.resets()
        self._work = {edit.path: edit for edit in work}
        self._landed = _by_path(landed)
        self._lacked_by: dict[str, set[str]] = {}
        self._is_reworked = cache(self._has_rework)

    def undone(self) -> set[Edit]:
        found = set()
        for path, edits in self._landed.items():
            found |= set(self._undone_in(path, _sample(edits)))
            if found.issuperset(_sample(edits)[-2:]):  # So are any that the sample leaves out.
                found.update(edits[_MAX_EDITS:])
        return found

    def _undone_in(self, path: str, edits: list[Edit]) -> Iterator[Edit]:
        work = self._work[path]
        if work.old.mode != work.new.mode and ABSENT not in (work.old.mode, work.new.mode):
            yield from (e for e in edits if e.old.mode == work.new.mode != e.new.mode)
        for hunk in self._diff(path, work.new):
            there = [e for e in edits if self._at(hunk, path, e.old) != self._at(hunk, path, e.new)]
            while there and not self._undoes(hunk, there[-1]):
                there.pop()
            yield from there  # Whatever was built on an undone edit is lost with it.

    def _undoes(self, hunk: Hunk, edit: Edit) -> bool:
        inverse = self._inverse_at(hunk, edit)
        if hunk in inverse:  # The lines are exactly as they were before the edit.
            if substance(hunk.added):
                return True
            if not substance(hunk.removed):  # A blank line or a bracket proves little by itself.
                return self._work[edit.path].new == edit.old
            return not self._is_reworked(edit) and not self._has_moved(hunk, edit)
        if _raises_version(hunk):
            return False
        if any(_brings_back(hunk, old) for old in inverse):
            return True
        is_one_sided = self._opposes(hunk, edit) and self._is_from_draft(hunk, edit)
        is_lost = is_one_sided or (self._is_stale(hunk, edit) and not self._is_reworked(edit))
        return is_lost and not self._has_moved(hunk, edit)

    def _is_stale(self, hunk: Hunk, edit: Edit) -> bool:
        """Whether the work here is clearly closer to the text before an edit than to main's."""
        written, deleted = self._lines_of(edit, hunk)
        if substance(written) and not self._dropped(hunk, edit):
            return False
        wrote, erased = words(written) - words(deleted), words(deleted) - words(written)
        work, inverse = self._work[edit.path].new, self._inverse_at(hunk, edit)
        near = list({part for old in inverse for part in self._at(old, edit.path, work)})
        old, new = words(_removed(near)), words(_added(near))
        taken_back = (wrote & (old - new)) + (erased & (new - old))
        if not is_mostly_in(_names(wrote + erased), _names(taken_back)):
            return False
        is_closer = 3 * taken_back.total() > 2 * (wrote + erased).total()
        if is_closer and is_mostly_in(old - wrote + erased, new):
            return True
        # Work that replaces all of the text could have been written on either version of it.
        return self._follows_reset(hunk, edit)

    def _follows_reset(self, hunk: Hunk, edit: Edit) -> bool:
        """Whether a reset took in the edit, and the very next commit changed these lines."""
        return any(
            self._at(hunk, edit.path, self._version(reset.became, edit.path))
            and self._takes_in(reset, edit)
            for reset in self._resets
        )

    def _opposes(self, hunk: Hunk, edit: Edit) -> bool:
        """Whether a hunk drops a word that the edit wrote, or has most of what that deleted."""
        written, deleted = self._lines_of(edit, hunk)
        old, new = words(hunk.removed), words(hunk.added)
        if self._dropped(hunk, edit) and (words(written) - words(deleted)) & (old - new):
            return True
        is_there = any(map(hunk.covers, self._inverse_at(hunk, edit)))
        return is_there and is_mostly_in(words(deleted), new - old)

    def _is_from_draft(self, hunk: Hunk, edit: Edit) -> bool:
        for draft in self._drafts:
            own, merged = (self._at(hunk, edit.path, self._version(c, edit.path)) for c in draft)
            if not any(side in merged and self._descends(hunk, side, edit) for side in own):
                continue
            if self._takes_in(draft, edit) and not self._had_copy(draft, hunk, edit):
                return True
        return False

    def _descends(self, hunk: Hunk, side: Hunk, edit: Edit) -> bool:
        """Whether a hunk is one side of a conflict, or an edit of it that still lacks main's."""
        if hunk == side:
            return True
        if not (is_mostly_in(words(side.added), words(hunk.added)) and self._opposes(side, edit)):
            return False
        written, deleted = self._lines_of(edit, side)
        lost = (words(written) - words(deleted)) & (words(side.removed) - words(side.added))
        still_lost = words(hunk.removed) - words(hunk.added)
        return not _names(lost) or is_mostly_in(_names(lost), _names(still_lost))

    def _takes_in(self, draft: Draft, edit: Edit) -> bool:
        return self._lacks(draft.commit, edit) and not self._lacks(draft.became, edit)

    def _had_copy(self, draft: Draft, hunk: Hunk, edit: Edit) -> bool:
        """A branch can get an edit's lines without its commit, as by a cherry-pick."""
        lines = self._dropped(hunk, edit)
        commits = set(self._branch.commits(draft.commit))
        own = (e for e in _sample(self._own_edits[edit.path]) if e.commit in commits)
        diffs = (self._at(hunk, edit.path, version) for e in own for version in (e.old, e.new))
        return bool(lines) and any(not lines & substance(_removed(diff)) for diff in diffs)

    def _has_rework(self, edit: Edit) -> bool:
        """Work that builds on some of an edit's lines may not need others, such as an import."""
        for hunk in self._diff(edit.path, self._work[edit.path].new):
            written, deleted = self._lines_of(edit, hunk)
            kept = (words(written) - words(deleted)) & words(hunk.removed) & words(hunk.added)
            if not any(map(str.isidentifier, kept)) or self._is_stale(hunk, edit):
                continue
            if not self._undoes(hunk, edit):
                return True
        return False

    def _has_moved(self, hunk: Hunk, edit: Edit) -> bool:
        """Whether the work adds the edit's lines again, wherever that is."""
        lines, found = self._dropped(hunk, edit), Counter[str]()
        is_exact = hunk in self._inverse_at(hunk, edit)
        is_note = self._work[edit.path].new.mode == ABSENT and len(lines) <= _MAX_NOTE_LINES
        for line in lines:
            places = self._new_lines.get(line, Counter())
            if is_note and not places and len(line) >= _MIN_NOTE_WIDTH:
                # A changelog takes in a fragment's line with a bullet or a number added to it.
                places = sum((at for new, at in self._new_lines.items() if line in new), places)
            for path, times in places.items():
                if found[line] >= lines[line]:
                    break
                if not (is_exact and self._is_coincidence(path, edit)):
                    found[line] += times
        return is_mostly_in(lines, found)

    def _is_coincidence(self, path: str, edit: Edit) -> bool:
        """An edit's lines have not moved to another file that was finished before it came."""
        same = (d for d in self._drafts if self._version(d.commit, path) == self._work[path].new)
        return path != edit.path and any(self._lacks(draft.commit, edit) for draft in same)

    def _dropped(self, hunk: Hunk, edit: Edit) -> Counter[str]:
        """The lines that the edit wrote and the hunk removes."""
        written, _ = self._lines_of(edit, hunk)
        return substance(written) & substance(hunk.removed)

    def _lines_of(self, edit: Edit, hunk: Hunk) -> tuple[list[str], list[str]]:
        """The lines that an edit wrote where this hunk is, and those that it deleted."""
        before, after = self._at(hunk, edit.path, edit.old), self._at(hunk, edit.path, edit.new)
        written = Counter(_removed(before)) - Counter(_removed(after))
        deleted = Counter(_added(before)) - Counter(_added(after))
        return list(written.elements()), list(deleted.elements())

    def _inverse_at(self, hunk: Hunk, edit: Edit) -> list[Hunk]:
        """The hunks that would undo an edit where this one is."""
        after = self._at(hunk, edit.path, edit.new)
        return [old for old in self._at(hunk, edit.path, edit.old) if old not in after]

    def _lacks(self, commit: str, edit: Edit) -> bool:
        if commit not in self._lacked_by:
            missing = git(self._repo, "rev-list", self._main, f"^{commit}", "--")
            self._lacked_by[commit] = set(missing.lines)
        return edit.commit in self._lacked_by[commit]

    def _at(self, hunk: Hunk, path: str, version: TreeEntry) -> list[Hunk]:
        """How a version differs from main's at this hunk's lines."""
        return hunks.meeting(self._diff(path, version), hunk)

    def _diff(self, path: str, version: TreeEntry) -> list[Hunk]:
        return self._diffs[self._work[path].old, version]

    def _version(self, commit: str, path: str) -> TreeEntry:
        return self._in_drafts.get((commit, path), self._work[path].old)

    @cached_property
    def _former(self) -> set[str]:
        drafts = {commit for draft in self._drafts for commit in draft}
        return drafts | {reset.became for reset in self._resets}

    @cached_property
    def _in_drafts(self) -> dict[tuple[str, str], TreeEntry]:
        comparisons = {f"{commit} {self._main}" for commit in self._former}
        return {
            (e.commit, e.path): e.new for e in history.edits(self._repo, comparisons, self._work)
        }

    @cached_property
    def _own_edits(self) -> dict[str, list[Edit]]:
        commits = [c for c, parents in self._branch.parents.items() if len(parents) == 1]
        return _by_path(history.edits(self._repo, commits if self._drafts else [], self._landed))

    @cached_property
    def _diffs(self) -> dict[hunks.Pair, list[Hunk]]:
        pairs = []
        for path, edits in self._landed.items():
            work = self._work[path]
            compared = (work, *_sample(edits), *_sample(self._own_edits[path]))
            versions = {version for edit in compared for version in (edit.old, edit.new)}
            versions |= {self._version(commit, path) for commit in self._former}
            pairs += [(work.old, version) for version in versions]
        return hunks.between(self._repo, pairs)

    @cached_property
    def _new_lines(self) -> dict[str, Counter[str]]:
        """For each line that the work adds, how often it does so in each file."""
        diffs = hunks.between(self._repo, [(work.old, work.new) for work in self._work.values()])
        places: dict[str, Counter[str]] = defaultdict(Counter)
        for path, work in self._work.items():
            for line, times in substance(_added(diffs[work.old, work.new])).items():
                places[line][path] = times
        return places


def _by_path(edits: list[Edit]) -> dict[str, list[Edit]]:
    grouped = defaultdict(list)
    for edit in edits:
        grouped[edit.path].append(edit)
    return grouped


def _sample(edits: list[Edit]) -> list[Edit]:
    """A file's newest edits and its oldest, so that a long history costs no more."""
    return edits[:_MAX_EDITS] + edits[_MAX_EDITS:][-1:]


def _names(counted: Counter[str]) -> Counter[str]:
    """Each word once, without the punctuation that any two pieces of code share."""
    return Counter(word for word in counted if re.match(r"\w", word))


def _raises_version(hunk: Hunk) -> bool:
    """When both sides have upgraded something, the higher version has the other's in it."""
    old, new = _versions(hunk.removed), _versions(hunk.added)
    return bool(old - new and new - old) and max(new - old) > max(old - new)


def _versions(lines: Sequence[str]) -> set[tuple[int, ...]]:
    found = re.findall(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})", "\n".join(lines))
    return {tuple(map(int, parts)) for parts in found}


def _brings_back(hunk: Hunk, old: Hunk) -> bool:
    """Whether a hunk restores old lines, together with an edit beside them."""
    is_back = is_mostly_in(substance(old.added), substance(hunk.added) - substance(hunk.removed))
    return hunk.covers(old) and is_back and not substance(old.removed) & substance(hunk.added)


def _added(diff: list[Hunk]) -> Iterator[str]:
    return (line for hunk in diff for line in hunk.added)


def _removed(diff: list[Hunk]) -> Iterator[str]:
    return (line for hunk in diff for line in hunk.removed)
