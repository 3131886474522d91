"""A merge with main's code put back, so that the work's tests can run without its change.

The work's test settings, check scripts and dependencies are never undone. They are the same in
every commit that is compared, so they cannot be what makes one fail and another pass.
"""

import posixpath

from agenthome.git.status import SUBMODULE
from agenthome.git.trees import Change
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import mixed_files, recognise
from agenthome.landing.evidence.work_files import ADDED, DELETED, WorkFiles
from agenthome.project.toolchains import installs
from agenthome.util import path_patterns


class SplitWork:
    """The work, divided into its tests and the change that they should need."""

    def __init__(self, merged: Candidate) -> None:
        self.tests: list[str] = []
        """The files with new or changed tests that can run on main's code."""
        self.inseparable: list[str] = []
        """The source files with new or changed tests that cannot."""
        self.code: list[str] = []
        """The files that need proof: all but tests, their settings, and docs."""
        self._work = WorkFiles(merged)
        self._undo_change: list[Change] = []
        self._undo_tests: list[Change] = []
        for undo in self._work.undos:
            self._add(undo)

    @property
    def has_change(self) -> bool:
        """Whether there is anything for the tests to run without."""
        return bool(self._undo_change)

    def commit_without_change(self) -> str:
        return self._work.commit_with(self._undo_change, "Put main's code back")

    def commit_without_change_or_tests(self) -> str:
        """It has main's files, unless the work changes settings, scripts or dependencies."""
        work = self._work
        undos = {undo.path: undo for undo in (*self._undo_change, *self._undo_tests)}
        new_tests = [undo for undo in self._undo_tests if undo.kind == ADDED]
        fully_undone = set(work.undos).intersection(undos.values())
        for listed in set(new_tests).difference(work.not_listed(new_tests, list(fully_undone))):
            undos[listed.path] = work.with_text(listed, "")
        return work.commit_with(list(undos.values()), "Put main's code and tests back")

    def _add(self, undo: Change) -> None:
        work, path = self._work, undo.path
        if recognise.is_settings(path):
            return
        # A script may be the project's own program, so it needs an approval as a dependency does.
        if self._is_check_script(path) or self._is_dependency(undo):
            if not (work.is_test(path) or recognise.is_docs(path)):
                self.code.append(path)
        elif work.is_test(path):
            self._undo_tests.append(undo)
            if undo.kind != DELETED:
                self.tests.append(path)
        elif recognise.is_docs(path) or recognise.is_housekeeping(path):
            self._undo_change.append(undo)
        else:
            self._add_source(undo)

    def _add_source(self, undo: Change) -> None:
        """Tests, or the way to run them, may be in the same file as the code."""
        work, path = self._work, undo.path
        if not (mixed_files.restorer(path) or mixed_files.may_have_inline_tests(path)):
            self._add_code(undo)
            return
        mains, works = work.text_after(undo), work.text_after(work.changes[path])
        text = self._mains_with_works_tests(undo, mains, works)
        if text == mains:
            self._add_code(undo)
            if mixed_files.has_new_inline_tests(path, mains, works):
                self.inseparable.append(path)
            return
        if _filled_lines(text) != _filled_lines(works):
            self._add_code(work.with_text(undo, text))
        if path.endswith(".rs"):  # In the other kinds of file, that part only runs the tests.
            self.tests.append(path)
            self._undo_tests.append(undo)

    def _add_code(self, undo: Change) -> None:
        self.code.append(undo.path)
        self._undo_change.append(undo)

    def _mains_with_works_tests(self, undo: Change, mains: str, works: str) -> str:
        put_back = mixed_files.restorer(undo.path)
        is_new_module = undo.kind == ADDED and undo.path.endswith(".rs")  # Main would not build it.
        if put_back is None or not works or is_new_module:
            return mains
        return put_back(works, mains, self._work.settings.land.command)

    def _is_check_script(self, path: str) -> bool:
        if self._work.is_test(path) and not posixpath.basename(path).startswith("run"):
            return False  # The check may name a test itself.
        return path in self._work.scripts

    def _is_dependency(self, undo: Change) -> bool:
        path, work = undo.path, self._work
        return (
            SUBMODULE in (undo.mode, work.changes[path].mode)
            or installs.is_input(path)
            or recognise.is_dependency(path)
            or path_patterns.first_match(work.settings.setup_inputs, path) is not None
        )


def _filled_lines(text: str) -> list[str]:
    return list(filter(None, text.splitlines()))
