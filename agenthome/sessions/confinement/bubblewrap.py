"""Our sandbox on Linux."""

import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from agenthome.guard.interpreter import python_command
from agenthome.sessions.confinement import policy, signal_relay
from agenthome.sessions.confinement.policy import Access, Paths

# A separate process namespace stops /proc from showing other agents' environments and files.
_OWN_PROCESSES = (
    *("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent"),
    *("--dev", "/dev", "--proc", "/proc"),
)


class Mount(NamedTuple):
    kind: Access | Literal["private", "link"]
    path: Path
    source: Path | None = None


def mounts_for(paths: Paths) -> list[Mount]:
    return [Mount(access, path) for path, access in paths.items()]


def prefix(mounts: Iterable[Mount], cwd: Path, *, has_network: bool, is_apart: bool) -> list[str]:
    """The words to put before a command.

    With `is_apart`, it sees no other process, and what it starts ends with it.
    """
    words = [os.path.abspath(shutil.which("bwrap") or "/usr/bin/bwrap"), "--ro-bind", "/", "/"]
    words += _OWN_PROCESSES if is_apart else ("--dev-bind", "/dev", "/dev")
    words += [] if has_network else ["--unshare-net"]
    words += [*_arguments(mounts), "--chdir", str(cwd), "--"]
    if is_apart:
        return [*python_command(signal_relay.__name__), *words, *signal_relay.RESET_SIGNALS]
    return words


def _arguments(mounts: Iterable[Mount]) -> list[str]:
    """The deepest mount on a path wins, and then the last."""
    words, remounts = [], []
    latest = {mount.path: mount for mount in mounts}
    for kind, path, source in sorted(latest.values(), key=lambda mount: len(mount.path.parts)):
        origin = source or path
        if kind == "link":
            words += ["--symlink", str(origin), str(path)]
        elif not origin.exists():
            continue
        elif kind in ("read", "write"):
            words += ["--bind-try" if kind == "write" else "--ro-bind-try", str(origin), str(path)]
        elif origin.is_dir():
            words += ["--tmpfs", str(path)]
            # A hidden folder is read-only. Otherwise a write there would seem to work, and then be
            # lost when the agent exits.
            remounts += ["--remount-ro", str(path)] if kind == "hide" else []
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    return words + remounts


def git_dir_for_commits(common: Path, second_view: Path) -> Iterator[Mount]:
    """Replace the git dir with a read-only folder in which only what commits need is writable.

    A read-only mount on the real `config` would not last: the kernel drops the mount when a git
    outside the sandbox replaces the file.

    A rebase must still create a lock file next to the real `packed-refs`. Git follows a symlink
    when it locks a file. So the real git dir is also mounted at `second_view`, only for this
    purpose, and `packed-refs` is a link to the file there.
    """
    yield from (Mount("hide", common), Mount("write", second_view, common))
    yield Mount("link", common / "packed-refs", second_view / "packed-refs")
    for entry in common.iterdir():
        if entry.is_dir() or entry.name in policy.MAINS_GIT_FILES:
            yield Mount("hide", second_view / entry.name, entry)
        if entry.name != "packed-refs" and entry.suffix != ".lock":
            yield Mount("write" if entry.name in policy.WRITTEN_BY_COMMITS else "read", entry)
