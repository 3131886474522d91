"""Asking git about a worktree and its submodules, without touching what the agent's git uses."""

import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path

from agenthome.git import layout, trees
from agenthome.git.runner import git
from agenthome.git.status import STRICT_CONFIG, SUBMODULE
from agenthome.project.agent import Agent
from agenthome.project.store.stored import Stored
from agenthome.saving.checkpoints import store
from agenthome.saving.checkpoints.state import Repo, Staged
from agenthome.util import files
from agenthome.util.value import Value

_STATUS = "status --porcelain=v2 -z --branch --no-ahead-behind --no-renames -uall"
# A row of `ls-files --stage -v` that is a submodule, or has a flag.
_UNUSUAL_ROW = re.compile(rb"\0(?:([Sa-z]) \d+|[HM] 160000) \w+ \d\t([^\0]+)")
_EMPTY_FILE = ("e69de29bb2d1d643", "473a0f4c3be8a936")  # In SHA-1 and in SHA-256.


class Seen(Value):
    """A repo, and the paths at which git could not give back what is on disk."""

    repo: Repo
    changed: list[str]
    """These three start at the top of the worktree. A folder stands for all that is in it."""
    untracked: list[str]
    ignored: list[str]


class _Index(Value):
    """What `git status` does not say about an index."""

    stamp: str
    assume_unchanged: tuple[str, ...] = ()
    skip_worktree: tuple[str, ...] = ()
    submodules: tuple[str, ...] = ()


_INDEX = Stored("{}.json", _Index, None)


def can_save(info: os.stat_result) -> bool:
    return stat.S_IFMT(info.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR)


def look(agent: Agent, *, ignored: bool, prefix: str = "", git_dir: str = "") -> Iterator[Seen]:
    """The worktree, and then each submodule that is checked out. The caller holds the lock."""
    top = agent.worktree / prefix
    copy = agent.checkout.git_dir / store.SCRATCH / f"{zlib.crc32(os.fsencode(git_dir)):08x}"
    env = {
        "GIT_DIR": str(agent.checkout.git_dir / git_dir),
        "GIT_WORK_TREE": str(top),
        "GIT_INDEX_FILE": str(copy),
        "GIT_OPTIONAL_LOCKS": "1",  # Git then notes in the copy which files it need not read again.
    }
    index = _update_copy(top, agent.checkout.git_dir / git_dir / "index", copy, env)
    options = ["--ignore-submodules=dirty", *(["--ignored=matching"] if ignored else [])]
    status = _Status(git(top, *_STATUS.split(), *options, env=env, config=STRICT_CONFIG).fields)
    changed, missing, clones = [], [], {}
    flagged = (*index.assume_unchanged, *index.skip_worktree)
    for path in sorted({*status.tracked, *flagged, *index.submodules}):
        info = files.info_below(top, path)
        if info is None or not can_save(info):
            missing += [] if path in status.removed else [path]
        elif path in index.submodules and (clone := _clone_of(agent, top / path)):
            clones[f"{prefix}{path}/"] = clone
        elif path in index.submodules or not _is_plain_folder(top / path):
            changed.append(prefix + path)
        elif path not in status.removed:
            missing.append(path)
    repo = Repo(
        prefix,
        git_dir,
        status.head,
        status.branch,
        tuple(status.staged),
        _intent_to_add(top, status, env),
        index.assume_unchanged,
        index.skip_worktree,
        tuple(missing),
    )
    others = ([prefix + path.rstrip("/") for path in status.others[kind]] for kind in "?!")
    yield Seen(repo, changed, *others)
    for folder, clone in clones.items():
        yield from look(agent, ignored=ignored, prefix=folder, git_dir=clone)


class _Status:
    """The rows of `git status --porcelain=v2`."""

    def __init__(self, rows: list[str]) -> None:
        self.head: str | None = None
        self.branch: str | None = None
        self.staged: list[Staged] = []
        self.intent_to_add: list[str] = []
        self.may_be_intent: list[str] = []
        """Once its file is gone, a path from `git add -N` looks like an empty file in HEAD."""
        self.tracked: set[str] = set()
        self.removed: set[str] = set()
        """The tracked paths that only HEAD has."""
        self.others: dict[str, list[str]] = {"?": [], "!": []}
        for row in rows:
            kind, rest = row.split(" ", 1)
            if kind == "#":
                self._add_header(*rest.split(" ", 1))
            elif kind == "1":
                self._add_change(rest)
            elif kind == "u":
                self._add_conflict(rest)
            else:
                self.others[kind].append(rest)

    def _add_header(self, key: str, value: str) -> None:
        if key == "branch.oid" and value != "(initial)":
            self.head = value
        elif key == "branch.head" and value != "(detached)":
            self.branch = value

    def _add_change(self, row: str) -> None:
        sides, _, _, mode, _, _, object_id, path = row.split(" ", 7)
        self.tracked.add(path)
        if sides[0] != ".":
            self.staged.append(Staged(path, "0" if sides[0] == "D" else mode, object_id))
        if sides == "D.":
            self.removed.add(path)
        elif sides in (".A", "DA", "DD"):
            self.intent_to_add.append(path)
        elif sides == ".D" and object_id.startswith(_EMPTY_FILE):
            self.may_be_intent.append(path)

    def _add_conflict(self, row: str) -> None:
        *fields, path = row.split(" ", 9)
        self.tracked.add(path)
        for stage, mode, object_id in zip("123", fields[2:5], fields[6:9], strict=True):
            if int(mode):
                self.staged.append(Staged(path, mode, object_id, stage))


def _intent_to_add(top: Path, status: _Status, env: dict[str, str]) -> tuple[tuple[str, str], ...]:
    if not (status.intent_to_add or status.may_be_intent):
        return ()
    command = ("diff", "--cached", "--ita-visible-in-index", *trees.RAW)
    modes = {c.path: c.mode for c in trees.parse_changes(git(top, *command, env=env).fields)}
    paths = (*status.intent_to_add, *(path for path in status.may_be_intent if path in modes))
    return tuple((path, modes.get(path, "100644")) for path in sorted(paths))


def _update_copy(top: Path, real: Path, copy: Path, env: dict[str, str]) -> _Index:
    """Copy the index, unless it is as it was at the last copy."""
    # A confined agent can make links here, and we may be outside its sandbox.
    if not files.is_real_folder(copy.parent):
        copy.parent.unlink(missing_ok=True)
        copy.parent.mkdir()
    copy.with_suffix(".lock").unlink(missing_ok=True)  # A kill may have left it.
    known = _INDEX.load(copy.parent, copy.name)
    info = real.stat() if real.exists() else None
    if known and info and known.stamp == files.stamp(info) and copy.exists():
        return known
    _INDEX.delete(copy.parent, copy.name)
    copy.unlink(missing_ok=True)
    if info is None:
        return _Index("")
    with (
        open(os.open(real, os.O_RDONLY | os.O_NOFOLLOW), "rb") as source,
        files.atomic_write(copy, 0o600) as target,
    ):
        shutil.copyfileobj(source, target)
    # By the index's time, git knows which files may have changed as it was written.
    os.utime(copy, ns=(info.st_mtime_ns, info.st_mtime_ns))
    index = _read_index(top, files.stamp_to_keep(info), env)
    _INDEX.save(copy.parent, index, copy.name)
    return index


def _read_index(top: Path, its_stamp: str, env: dict[str, str]) -> _Index:
    listing = b"\0" + git(top, "ls-files", "--sparse", "--stage", "-v", "-z", env=env).raw
    unchanged, skipped, submodules = [], [], []
    for row in _UNUSUAL_ROW.finditer(listing):
        tag, path = (row[1] or b"H").decode(), os.fsdecode(row[2])
        if tag.islower():
            unchanged.append(path)
        if tag in "Ss":
            skipped.append(path)
        elif row[0][3:9].decode() == SUBMODULE:
            submodules.append(path)
    # In a sparse checkout, git itself looks at each such file that is on disk.
    if skipped and is_sparse(top, env):
        skipped = []
    return _Index(its_stamp, tuple(unchanged), tuple(skipped), tuple(submodules))


def is_sparse(top: Path, env: dict[str, str]) -> bool:
    return git(top, "config", "--bool", "core.sparseCheckout", env=env, check=False).text == "true"


def _is_plain_folder(path: Path) -> bool:
    """Git lists the files in such a folder. In a nested repo, it does not."""
    return files.is_real_folder(path) and not os.path.lexists(path / ".git")


def _clone_of(agent: Agent, folder: Path) -> str | None:
    """A submodule's `Repo.git_dir`. With None, the submodule is saved as a folder of files."""
    clone = layout.git_dir_of(folder) if files.is_real_folder(folder) else None
    if clone is None or not can_run_git_in(agent, clone):
        return None
    return f"{clone.relative_to(agent.checkout.git_dir)}/"


def can_run_git_in(agent: Agent, clone: Path) -> bool:
    """A confined agent can write a submodule's config, and we may be outside its sandbox."""
    from agenthome.git import submodules

    is_own = clone.resolve() == clone and clone.is_relative_to(agent.checkout.git_dir / "modules")
    if not (is_own and layout.is_git_dir(clone) and layout.common_dir_of(clone) == clone):
        return False
    is_confined = agent.record.sandbox or agent.record.ran_confined
    return not (is_confined and submodules.unusual_settings(clone))
