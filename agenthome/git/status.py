"""A worktree's uncommitted changes. Nothing here writes the worktree's index."""

import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agenthome.git import gitconfig, layout
from agenthome.git.runner import MAX_PATHSPECS, Env, git, nul_joined
from agenthome.util.commands import CommandRun
from agenthome.util.value import Value

LINK, SUBMODULE = "120000", "160000"

# These override the settings that let git skip some of its checks for changed files.
STRICT_CONFIG = {
    "core.checkStat": "default",
    "core.ignoreStat": "false",
    "core.splitIndex": "false",
    "core.trustctime": "true",
    "core.untrackedCache": "false",
}

# `S` is skip-worktree and lower case is assume-unchanged: git does not look at those files.
_FLAGGED_ROW = re.compile(r"\0([Sa-z] [^\0]+)")

PAUSED = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or am",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}


class Status(Value):
    head: str | None
    branch: str | None
    staged: frozenset[str]
    edited: frozenset[str]
    untracked: frozenset[str]
    """Each file is listed separately. A nested repo is one entry that ends in a slash."""
    ignored: frozenset[str]

    @property
    def uncommitted(self) -> frozenset[str]:
        return self.staged | self.edited | self.untracked


class IndexEntry(NamedTuple):
    tag: str
    mode: str
    id: str
    stage: str
    path: str


def status(
    worktree: Path, *, ignored: bool = False, env: Env = None, within: Collection[str] = ()
) -> Status:
    """With `within`, it may leave out what is not one of those paths, or below one."""
    options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall"]
    options += ["--ignore-submodules=none", *(["--ignored=traditional"] if ignored else [])]
    if 0 < len(within) <= MAX_PATHSPECS:
        options += ["--", *(f":(literal){path}" for path in within)]
    headers: dict[str, str] = {}
    paths: dict[str, set[str]] = {"staged": set(), "edited": set(), "?": set(), "!": set()}
    for row in git(worktree, "status", *options, env=env, config=STRICT_CONFIG).fields:
        kind, rest = row.split(" ", 1)
        if kind == "#":
            key, _, headers[key] = rest.partition(" ")
        elif kind in "?!":
            paths[kind].add(rest)
        else:
            path = rest.split(" ", 9 if kind == "u" else 7)[-1]
            for letter, side in zip(rest[:2], ("staged", "edited"), strict=True):
                if letter != ".":
                    paths[side].add(path)
    head, branch = headers["branch.oid"], headers["branch.head"]
    return Status(
        None if head == "(initial)" else head,
        None if branch == "(detached)" else branch,
        *map(frozenset, paths.values()),
    )


def index_entries(where: Path, *, only_flagged: bool = False) -> Iterator[IndexEntry]:
    """The index's rows. With `only_flagged`, only the skip-worktree and assume-unchanged ones."""
    listing = git(where, "ls-files", "--stage", "-v", "-z")
    rows = _FLAGGED_ROW.findall(f"\0{listing.text}") if only_flagged else listing.fields
    for row in rows:
        details, path = row.split("\t", 1)
        tag, mode, object_id, stage = details.split(" ")
        yield IndexEntry(tag, mode, object_id, stage, path)


def tracked(worktree: Path) -> dict[str, bool]:
    """For each tracked path, whether git checks its file. A flag or a conflict stops that."""
    return {row[2:]: row[0] == "H" for row in git(worktree, "ls-files", "-v", "-z").fields}


def changed_since_staged(worktree: Path) -> frozenset[str]:
    """The files that differ from the index. It may miss one that was edited after the checkout."""
    options = ("--name-only", "-z", "--ignore-submodules=all")
    with trusting_times(worktree) as env:
        changed = git(worktree, "diff-files", *options, env=env, config=STRICT_CONFIG)
    return frozenset(changed.fields)


@contextmanager
def trusting_times(worktree: Path) -> Iterator[dict[str, str]]:
    """Variables with which git takes a file whose size and time match the index as unchanged.

    Git normally reads each file that is from the same second as the index, which after a checkout
    can be most of them. So this gives it a copy of the index that seems to be from later.
    """
    import tempfile

    with ExitStack() as stack:
        env = {}
        with suppress(OSError):  # Without the copy, git is only slower.
            copy = f"{stack.enter_context(tempfile.TemporaryDirectory())}/index"
            shutil.copyfile((layout.git_dir_of(worktree) or worktree / ".git") / "index", copy)
            os.utime(copy, (0, time.time() + 2))
            env["GIT_INDEX_FILE"] = copy
        yield env


@contextmanager
def scratch_index(where: Path, env: Env = None) -> Iterator[Callable[..., CommandRun]]:
    """A `git` for this folder that starts with an empty index of its own."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        env = {**(env or {}), "GIT_INDEX_FILE": f"{folder}/index"}
        yield partial(git, where, env=env, config={**STRICT_CONFIG, "core.sparseCheckout": "false"})


def hidden_edits(worktree: Path) -> frozenset[str]:
    """Edited files that index flags keep out of `git status`."""
    flagged = list(index_entries(worktree, only_flagged=True))
    if flagged and gitconfig.is_true(dict(gitconfig.entries(worktree)).get("core.sparsecheckout")):
        flagged = [e for e in flagged if e.tag == "h" or os.path.lexists(worktree / e.path)]
    if not flagged:
        return frozenset()
    rows = nul_joined(f"{entry.mode} {entry.id}\t{entry.path}" for entry in flagged)
    with scratch_index(worktree) as run:
        run("update-index", "-z", "--index-info", stdin=rows)
        run("update-index", "-q", "--refresh", check=False)
        return frozenset(run("diff-files", "--name-only", "-z").fields)


def paused_operation(git_dir: Path) -> str | None:
    """The operation, such as a merge or a rebase, that is waiting to be continued."""
    for file, operation in PAUSED.items():
        if (git_dir / file).exists():
            return operation
    if (git_dir / "reftable").is_dir():  # There, these two refs are not stored as files.
        for ref in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
            if git(git_dir, "rev-parse", "-q", "--verify", ref, check=False).ok:
                return PAUSED[ref]
    return None
