"""The files that a merge changes, and commits in which some of those changes are undone."""

import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from agenthome.errors import InputError
from agenthome.git import objects, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import SUBMODULE, scratch_index
from agenthome.git.trees import Change
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import check_scripts, recognise
from agenthome.project.config import load
from agenthome.util import files, path_patterns

# An `undo` is the change that takes back one of the work's. So it deletes a file that was added.
ADDED, DELETED = "D", "A"


class WorkFiles:
    def __init__(self, merged: Candidate) -> None:
        self.settings = merged.context.settings
        self.changes = {change.path: change for change in merged.changes}
        self.undos = trees.changes(merged.agent.repo, merged.tree, merged.main)
        self._repo, self._main, self._result = merged.agent.repo, merged.main, merged.result

    def is_test(self, path: str) -> bool:
        if self.settings.land.tests:
            return path_patterns.first_match(self.settings.land.tests, path) is not None
        return recognise.is_test(path)

    @cached_property
    def mains_tests(self) -> list[str]:
        return list(filter(self.is_test, self._mains_files))

    @cached_property
    def scripts(self) -> set[str]:
        """Main's files that `land.check` runs."""
        check, blobs = self.settings.land.command, self._mains_files
        return check_scripts.find(check, blobs, lambda path: self._read(blobs[path]))

    def text_after(self, change: Change) -> str:
        """Empty if the change leaves no file, or one that is not text."""
        return self._read(change.id) if change.mode.startswith("100") else ""

    def with_text(self, undo: Change, text: str) -> Change:
        """A change that gives the work's file this text instead."""
        blob = git(self._repo, "hash-object", "-w", "--stdin", stdin=files.as_bytes(text)).text
        return undo._replace(mode=self.changes[undo.path].mode, id=blob)

    def not_listed(self, new_tests: list[Change], undone: Sequence[Change]) -> list[Change]:
        """The new tests that can be deleted. A file that lists one would not build without it."""
        others = self.changes.keys() - {change.path for change in (*new_tests, *undone)}
        for other in (self.changes[path] for path in others if new_tests):
            text = self.text_after(other)
            new_tests = [test for test in new_tests if not _lists(other.path, text, test.path)]
        return new_tests

    def commit_with(self, changes: Sequence[Change], message: str) -> str:
        """A commit on top of the merge, with these changes."""
        rows = nul_joined(f"{change.mode} {change.id}\t{change.path}" for change in changes)
        with scratch_index(self._repo) as run:
            run("read-tree", self._result)
            run("update-index", "-z", "--index-info", stdin=rows)
            tree = run("write-tree").text
        return objects.internal_commit(self._repo, tree, [self._result], message)

    @cached_property
    def _mains_files(self) -> dict[str, str]:
        entries = objects.entries(self._repo, self._main)
        return {path: entry.id for path, entry in entries.items() if entry.mode != SUBMODULE}

    def _read(self, blob: str) -> str:
        """Empty for a file that is not text, or is too large to be written by hand."""
        with suppress(InputError):
            return load.decode(objects.content(self._repo, blob), blob)
        return ""


def _lists(path: str, text: str, test: str) -> bool:
    from_there = os.path.relpath(f"/{test}", posixpath.dirname(f"/{path}"))
    if path.endswith(".rs") and test.endswith(".rs") and not from_there.startswith("../"):
        module = posixpath.basename(test.removesuffix("/mod.rs").removesuffix(".rs"))
        return bool(re.search(rf"\bmod {re.escape(module)};", text))
    return from_there in text
