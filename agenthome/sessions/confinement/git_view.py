"""The shared git dir as a sandbox on Linux shows it: a folder of its own, with the real contents.

What a commit writes is not in that folder, but linked from a second mount of the real one. So
`rm -rf` on the repo, or on a folder above it, deletes no history. Git also follows a link when it
locks a file, which lets it lock `packed-refs`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from agenthome.project.agent import Agent
from agenthome.sessions.confinement import bubblewrap, policy
from agenthome.sessions.confinement.bubblewrap import Mount
from agenthome.sessions.confinement.policy import Paths
from agenthome.util import files

REAL = Path("/run/agenthome-git")

_KEPT_FILES = (*policy.MAINS_GIT_FILES, "packed-refs", "shallow")
# A sandbox creates a read-only path that has gone, and main would then seem to be in a rebase.
_TEMPORARY_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")


def mounts(common: Path, top: Literal["hide", "private"]) -> Iterator[Mount]:
    """With `private`, new files at its top can be made, and are then thrown away.

    Read-only mounts in the real folder would not last: the kernel drops one when a git outside the
    sandbox replaces the file.
    """
    yield from (Mount(top, common), Mount("write", REAL, common))
    yield Mount("link", common / "packed-refs", REAL / "packed-refs")
    for entry in common.iterdir():
        if entry.name in policy.WRITTEN_BY_COMMITS:
            yield from _writable(entry)
        elif entry.is_symlink():
            yield Mount("link", entry, entry.readlink())
        elif entry.name != "packed-refs" and entry.suffix != ".lock":
            yield Mount("read", entry)
            if entry.is_dir() or entry.name in policy.MAINS_GIT_FILES:
                yield Mount("hide", REAL / entry.name, entry)


def copy_of_config(common: Path, folder: Path) -> Iterator[Mount]:
    """Put copies, which are kept in `folder`, in the place of git's config files."""
    for name in ("config", "config.worktree"):
        if (text := files.read(common / name)) is not None:
            files.write(folder / name, text, 0o600)
            yield Mount("link", common / name, folder / name)
    yield Mount("write", folder)


def room_for_real(access: Literal["read", "write"]) -> list[Mount]:
    """Make a place for `REAL`, and keep what is beside it."""
    return bubblewrap.discarding_new_entries(REAL.parent, access)


def allowing_locks(agent: Agent, paths: Paths, *, has_view: bool) -> Paths:
    """The paths for a runtime's own sandbox, with a way for git to create `packed-refs.lock`.

    Each commit and merge creates that lock. Without it, a rebase can never be ended.
    """
    if not policy.only_commits(agent):
        return paths
    common = agent.context.common
    if has_view:
        linked = {mount.path for mount in mounts(common, "private") if mount.kind == "link"}
        others = {path: access for path, access in paths.items() if path not in linked}
        return others | {REAL: "write", agent.store: "read"}
    kept: Paths = {}
    for entry in common.glob("[!.]*"):  # Names with a dot are a sandbox's own mount points.
        is_kept = entry.is_dir() or entry.name in _KEPT_FILES
        if is_kept and entry.name not in _TEMPORARY_FOLDERS:
            kept[entry] = "read"
    return kept | paths | {common: "write"}


def _writable(entry: Path) -> Iterator[Mount]:
    # Through `REAL`, a relative path that leaves the git dir would lead nowhere.
    if entry.is_symlink() or (entry / "info/alternates").exists():
        yield Mount("write", entry)
    else:
        yield Mount("link", entry, REAL / entry.name)
