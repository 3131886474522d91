"""Whether two commits of a branch make the same change to main."""

from collections import Counter
from pathlib import Path

from agenthome.git import merged_work, objects, trees
from agenthome.git.runner import git


def is_same(repo: Path, reviewed: str, commit: str, main: str) -> bool:
    """An empty commit, an amend, a rebase or a merge of main leaves a change as it was."""
    if not objects.kinds(repo, [reviewed]) or merged_work.is_merged(repo, reviewed, main):
        return False
    if reviewed == commit:
        return True
    then, now = (
        trees.merge(repo, merged_work.main_for(repo, tip, main), tip) for tip in (reviewed, commit)
    )
    conflicts = {*then.conflicts, *now.conflicts}
    differing = {change.path for change in trees.changes(repo, then.tree, now.tree)}
    if not differing <= conflicts:
        return False
    # Where it conflicts with main, a resolution and a fix look alike. A fix has a new commit.
    return not differing or _edits(repo, commit, main) <= _edits(repo, reviewed, main)


def _edits(repo: Path, tip: str, main: str) -> Counter[str]:
    """The time of each commit that changes a file. An amend and a rebase keep that."""
    log = ("log", "--no-merges", "--no-show-signature", "--full-history", "--format=%at")
    return Counter(git(repo, *log, tip, "--not", main, "--", ":/").lines)
