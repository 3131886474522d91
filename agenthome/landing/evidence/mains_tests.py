"""A merge with main's tests put back, and main's way of running them."""

import posixpath

from agenthome.git.trees import Change
from agenthome.landing.candidate import Candidate
from agenthome.landing.evidence import mixed_files, recognise
from agenthome.landing.evidence.work_files import ADDED, DELETED, WorkFiles


def restore(merged: Candidate) -> tuple[str, tuple[str, ...]] | None:
    """A commit that has main's tests, and the paths that were put back for it.

    None if the work leaves main's tests alone, or only adds to them.
    """
    if merged.context.settings.land.tests == ():
        return None
    work = WorkFiles(merged)
    changed = list(filter(None, (_undo_if_about_tests(work, undo) for undo in work.undos)))
    if not changed:
        return None
    # A new test may need the work's version of a fixture, so it cannot run with main's.
    new_tests = [undo for undo in work.undos if undo.kind == ADDED and work.is_test(undo.path)]
    dropped = work.not_listed(new_tests, changed) if work.mains_tests else []
    commit = work.commit_with([*dropped, *changed], "Put main's tests back")
    return commit, tuple(sorted(change.path for change in changed))


def _undo_if_about_tests(work: WorkFiles, undo: Change) -> Change | None:
    path = undo.path
    if undo.kind == ADDED:
        return _undo_new_settings(work, undo)
    if work.is_test(path) or recognise.is_settings(path) or path in work.scripts:
        return undo
    put_back = mixed_files.restorer(path)
    if put_back is None or not undo.mode.startswith("100"):
        return None
    works = work.text_after(work.changes[path])
    text = put_back(work.text_after(undo), works, work.settings.land.command)
    if text == works or (undo.kind == DELETED and path.endswith(".rs")):
        return None  # A Rust module that is gone has nothing left for its tests to test.
    return undo if undo.kind == DELETED else work.with_text(undo, text)


def _undo_new_settings(work: WorkFiles, undo: Change) -> Change | None:
    """A new file can tell a runner to skip the tests below it."""
    path, put_back = undo.path, mixed_files.restorer(undo.path)
    if recognise.is_settings(path):
        result = undo
    elif put_back and mixed_files.is_found_by_runners(path):
        works = work.text_after(work.changes[path])
        if (text := put_back("", works, work.settings.land.command)) == works:
            return None
        has_other_uses = path.endswith((".toml", ".cfg", ".npmrc"))
        result = work.with_text(undo, text) if has_other_uses else undo
    else:
        return None
    folder = path.removesuffix(posixpath.basename(path)).removesuffix(".config/")
    return result if any(test.startswith(folder) for test in work.mains_tests) else None
