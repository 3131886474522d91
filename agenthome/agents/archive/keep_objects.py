"""Protecting from `git gc` the objects that only a worktree's own state refers to."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from agenthome.git import objects, refs, trees
from agenthome.git.runner import git
from agenthome.git.status import STRICT_CONFIG, SUBMODULE
from agenthome.util.commands import CommandRun

_PSEUDO_REFS = """
    HEAD ORIG_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_HEAD AUTO_MERGE
    MERGE_AUTOSTASH
"""
_PER_WORKTREE_REFS = ("refs/bisect", "refs/worktree", "refs/rewritten")
_STATE_FILES = ("MERGE_HEAD", "BISECT_*", "rebase-merge/*", "rebase-apply/*", "sequencer/*")


def pin(
    common: Path, git_dir: Path | None, tip: str | None, ref: str, *, keep: bool = False
) -> None:
    """Point `ref` at a commit that reaches the branch's tip and all that `git_dir` mentions.

    With `keep`, the new commit also reaches everything that `ref` reached before.
    """
    names = [*([tip] if tip else []), *([ref] if keep else [])]
    if git_dir:
        names += [
            *_PSEUDO_REFS.split(),
            *_ids_in_refs(git_dir),
            *_ids_in_state_files(git_dir),
            *_staged_ids(git_dir),
        ]
    if names:
        kinds = objects.kinds(git_dir or common, dict.fromkeys(names))
        keeper = objects.commit_that_keeps(common, kinds, "Work saved by agenthome")
        refs.move(common, ref, keeper, None, "agenthome: saved")


def git_can_open(git_dir: Path) -> bool:
    """Whether git can open this worktree's git dir. A killed add may leave it incomplete."""
    return (git_dir / "HEAD").is_file() and _git_in(git_dir, "rev-parse", "--git-dir").status == 0


def _git_in(git_dir: Path, *args: str, env: dict[str, str] | None = None) -> CommandRun:
    return git(git_dir, "--git-dir=.", *args, env=env, config=STRICT_CONFIG, check=False)


def _ids_in_refs(git_dir: Path) -> list[str]:
    own = _git_in(git_dir, "for-each-ref", "--format=%(objectname)", *_PER_WORKTREE_REFS).lines
    log = _git_in(git_dir, "rev-list", "--walk-reflogs", "HEAD", "--")
    # Git cannot read HEAD's log alone while HEAD is on a branch with no commits.
    if log.status:
        log = _git_in(git_dir, "rev-list", "--no-walk", "--reflog")
    return own + log.lines


def _ids_in_state_files(git_dir: Path) -> Iterator[str]:
    """Anything like an object id in a paused operation's files. A false match does no harm."""
    for file in (file for pattern in _STATE_FILES for file in git_dir.glob(pattern)):
        if file.is_file():
            yield from re.findall(r"\b[0-9a-f]{7,64}\b", file.read_text("latin-1"))


def _staged_ids(git_dir: Path) -> list[str]:
    """What the index holds beyond HEAD: blobs, a conflict's sides, and the trees in its cache."""
    if not (git_dir / "index").exists():
        return []
    diff = _git_in(git_dir, "diff-index", "--cached", *trees.RAW, "HEAD", "--")
    if not diff.status and not diff.raw:
        return []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": shutil.copy(git_dir / "index", folder)}
        tree = _git_in(git_dir, "write-tree", env=env).lines
    # The tree leaves out a file added with `-N`, and with conflicts there is no tree.
    sides = _git_in(git_dir, "ls-files", "--unmerged", "--resolve-undo", "-z").fields
    changed = [c.id for c in trees.parse_changes(diff.fields) if c.mode != SUBMODULE]
    return tree + changed + [row.split(" ")[1] for row in sides if not row.startswith(SUBMODULE)]
