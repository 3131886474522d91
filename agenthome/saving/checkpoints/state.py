"""What a checkpoint records: how a worktree differs from its HEAD, and where HEAD is."""

from enum import Enum
from typing import NamedTuple

from agenthome.util.value import Value

# A saved file's name starts with one of these, as in an archive.
IN_WORKTREE, IN_GIT_DIR = "worktree/", "git/"

START, TIMER, TURN_END, SHELL = "start", "timer", "end of turn", "before a shell command"
ROUTINE = (START, TIMER, TURN_END, SHELL)
"""The reasons that do not say that work was about to be discarded."""
REWIND = "before rewind"


class Scope(Enum):
    """How much a checkpoint saves. Each has all that the one before has."""

    FILES = "files"
    """Tracked and untracked files, outside caches."""
    CACHES = "caches"
    """The work in untracked caches, which is slow to find."""
    IGNORED = "ignored"


class File(NamedTuple):
    """A file, a link or an empty folder that git could not give back."""

    name: str
    mode: int
    size: int
    digest: str
    stamp: str
    """While its inode and times give this, it need not be read again."""
    tar: str
    """The id of the checkpoint whose tar has it. Empty until it is saved."""
    is_extra: bool
    """Whether it is ignored or in a cache. Only some checkpoints have those."""

    @property
    def content(self) -> tuple[int, str]:
        return self.mode, self.digest


class Staged(NamedTuple):
    """A row of the index that HEAD does not have. A mode of zeros means that the path has none."""

    path: str
    mode: str
    id: str
    stage: str = "0"


class Repo(Value):
    """The worktree itself, or one of its submodules. Its paths start at its own top."""

    prefix: str
    """Its folder in the worktree, with a slash at the end. Empty for the worktree itself."""
    git_dir: str
    """The same, below the worktree's git dir."""
    head: str | None
    branch: str | None
    staged: tuple[Staged, ...] = ()
    intent_to_add: tuple[tuple[str, str], ...] = ()
    """Each path from `git add -N`, and its mode."""
    assume_unchanged: tuple[str, ...] = ()
    skip_worktree: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    """The tracked files that are not on disk."""


class State(Value):
    repos: tuple[Repo, ...]
    """The worktree's is first, and each submodule comes after its parent."""
    files: tuple[File, ...]
    branches: dict[str, str]
    """The tips of the agent's branch, the one that it is on, and those that it has made."""
    stashes: tuple[tuple[str, str], ...]
    """The id and the message of each of its stash entries, oldest first."""
    left_out: tuple[tuple[str, str], ...]
    """The path of each file that was not saved, and why not."""

    def contents(self, *, extra: bool = True) -> dict[str, tuple[int, str]]:
        return {file.name: file.content for file in self.files if extra or not file.is_extra}

    def covers(self, other: "State") -> bool:
        """Whether the worktree is the same in both, and `other` has nothing more besides."""
        return (
            self.repos == other.repos
            and self.contents(extra=False) == other.contents(extra=False)
            and self.contents().items() >= other.contents().items()
            and self.branches.items() >= other.branches.items()
            and set(self.stashes) >= set(other.stashes)
        )

    @property
    def uncommitted(self) -> dict[str, object]:
        """Each path that is not as in HEAD, with a value that changes when the path does."""
        found: dict[str, object] = dict(self.left_out)
        for file in self.files:
            if file.name.startswith(IN_WORKTREE):
                found[file.name.removeprefix(IN_WORKTREE)] = file.content
        for repo in self.repos:
            found |= {repo.prefix + path: None for path in repo.missing}
            for row in repo.staged:
                found[repo.prefix + row.path] = found.get(repo.prefix + row.path), row
        return found


class Packs(Value):
    """Copies of the git objects that one repo's state needs, and that main does not keep."""

    ids: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


class Checkpoint(Value):
    id: str
    time: str
    reason: str
    state: State
    packs: dict[str, Packs]
    """By `Repo.git_dir`."""

    @property
    def stored_in(self) -> set[str]:
        """The names of the files that hold it. It shares some with other checkpoints."""
        tars = {f"{file.tar}.tar" for file in self.state.files}
        packs = {name for packs in self.packs.values() for name in packs.names}
        return {f"{self.id}.json", *tars, *packs}
