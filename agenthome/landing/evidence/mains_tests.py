"""A merge with main's tests put back, and main's way of running them."""

import os
import posixpath
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import objects, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import SUBMODULE, scratch_index
from agenthome.git.trees import Change
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import check_scripts, mixed_files, recognise
from agenthome.project.config import load
from agenthome.util import files, path_patterns

# Each change here undoes one of the work's. So a file that the work has added is one to delete.
_ADDED, _DELETED = "D", "A"


def restore(merged: Candidate) -> tuple[str, tuple[str, ...]] | None:
    """A commit that has main's tests, and the paths that were put back for it.

    None if the work leaves main's tests alone, or only adds to them.
    """
    if merged.context.settings.land.tests == ():
        return None
    repo, work = merged.agent.repo, _Work(merged)
    undo = trees.changes(repo, merged.tree, merged.main)
    changed = list(filter(None, map(work.undo_if_about_tests, undo)))
    if not changed:
        return None
    # A new test may need the work's version of a fixture, so it cannot run with main's.
    new_tests = [c for c in undo if c.kind == _ADDED and work.is_test(c.path)]
    dropped = work.not_listed(new_tests, changed) if work.mains_tests else []
    commit = _commit_with(repo, merged.result, [*dropped, *changed])
    return commit, tuple(sorted(change.path for change in changed))


class _Work:
    def __init__(self, merged: Candidate) -> None:
        land = merged.context.settings.land
        self._repo, self._main = merged.agent.repo, merged.main
        self._check, self._tests = land.command, land.tests
        self._changes = {change.path: change for change in merged.changes}

    def is_test(self, path: str) -> bool:
        if self._tests is None:
            return recognise.is_test(path)
        return path_patterns.first_match(self._tests, path) is not None

    @cached_property
    def mains_tests(self) -> list[str]:
        return list(filter(self.is_test, self._mains_files))

    def undo_if_about_tests(self, undo: Change) -> Change | None:
        path = undo.path
        if undo.kind == _ADDED:
            return self._undo_new_settings(undo)
        if self.is_test(path) or recognise.is_settings(path) or path in self._scripts:
            return undo
        put_back = mixed_files.restorer(path)
        if put_back is None or not undo.mode.startswith("100"):
            return None
        works = self._text(self._changes[path].id) if undo.kind != _DELETED else ""
        text = put_back(self._text(undo.id), works, self._check)
        if text == works or (undo.kind == _DELETED and path.endswith(".rs")):
            return None  # A Rust module that is gone has nothing left for its tests to test.
        return undo if undo.kind == _DELETED else self._with_text(undo, text)

    def not_listed(self, new_tests: list[Change], undone: list[Change]) -> list[Change]:
        """A new test must stay if the work's other files list it, or they would not build."""
        others = self._changes.keys() - {change.path for change in (*new_tests, *undone)}
        for other in (self._changes[path] for path in others if new_tests):
            text = self._text(other.id) if other.mode.startswith("100") else ""
            new_tests = [test for test in new_tests if not _lists(other.path, text, test.path)]
        return new_tests

    def _undo_new_settings(self, undo: Change) -> Change | None:
        """A new file can tell a runner to skip the tests below it."""
        path, put_back = undo.path, mixed_files.restorer(undo.path)
        if recognise.is_settings(path):
            result = undo
        elif put_back and mixed_files.is_found_by_runners(path):
            works = self._text(self._changes[path].id)
            if (text := put_back("", works, self._check)) == works:
                return None
            has_other_uses = path.endswith((".toml", ".cfg", ".npmrc"))
            result = self._with_text(undo, text) if has_other_uses else undo
        else:
            return None
        folder = path.removesuffix(posixpath.basename(path)).removesuffix(".config/")
        return result if any(test.startswith(folder) for test in self.mains_tests) else None

    @cached_property
    def _mains_files(self) -> dict[str, str]:
        entries = objects.entries(self._repo, self._main)
        return {path: entry.id for path, entry in entries.items() if entry.mode != SUBMODULE}

    @cached_property
    def _scripts(self) -> set[str]:
        blobs = self._mains_files
        return check_scripts.find(self._check, blobs, lambda path: self._text(blobs[path]))

    def _text(self, blob: str) -> str:
        """Empty for a file that is not text, or is too large to be written by hand."""
        with suppress(InputError):
            return load.decode(objects.content(self._repo, blob), blob)
        return ""

    def _with_text(self, undo: Change, text: str) -> Change:
        blob = git(self._repo, "hash-object", "-w", "--stdin", stdin=files.as_bytes(text)).text
        return undo._replace(mode=self._changes[undo.path].mode, id=blob)


def _lists(path: str, text: str, test: str) -> bool:
    from_there = os.path.relpath(f"/{test}", posixpath.dirname(f"/{path}"))
    if path.endswith(".rs") and test.endswith(".rs") and not from_there.startswith("../"):
        module = posixpath.basename(test.removesuffix("/mod.rs").removesuffix(".rs"))
        return bool(re.search(rf"\bmod {re.escape(module)};", text))
    return from_there in text


def _commit_with(repo: Path, commit: str, changes: list[Change]) -> str:
    rows = nul_joined(f"{change.mode} {change.id}\t{change.path}" for change in changes)
    with scratch_index(repo) as run:
        run("read-tree", commit)
        run("update-index", "-z", "--index-info", stdin=rows)
        tree = run("write-tree").text
    return objects.internal_commit(repo, tree, [commit], "Put main's tests back")
