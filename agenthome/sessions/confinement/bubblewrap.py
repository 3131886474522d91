"""Our sandbox on Linux."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from agenthome.guard.interpreter import python_command
from agenthome.sessions.confinement import signal_relay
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


def discarding_new_entries(folder: Path, access: Literal["read", "write"]) -> list[Mount]:
    """What is in the folder gets this access. What is added at its top is thrown away."""
    mounts = [Mount("private", folder)]
    for path in folder.iterdir():
        if os.path.islink(path):
            mounts.append(Mount("link", path, path.readlink()))
        elif os.path.exists(path):
            mounts.append(Mount(access, path))
    return mounts


def prefix(
    mounts: Iterable[Mount], cwd: Path, *, has_network: bool = True, is_apart: bool = False
) -> list[str]:
    """The words to put before a command. What the mounts do not name is read-only.

    With `is_apart`, it sees no other process, and what it starts ends with it.
    """
    root, *others = _in_order([Mount("read", Path("/")), *mounts])
    words = [os.path.abspath(shutil.which("bwrap") or "/usr/bin/bwrap"), *_arguments([root])]
    words += _OWN_PROCESSES if is_apart else ("--dev-bind", "/dev", "/dev")
    words += [] if has_network else ["--unshare-net"]
    return [*words, *_arguments(others), "--chdir", str(cwd), "--"]


def passing_signals(prefix: list[str]) -> list[str]:
    """The same words, for a command that must get the signals that are sent to it."""
    return [*python_command(signal_relay.__name__), *prefix, *signal_relay.RESET_SIGNALS]


def _in_order(mounts: Iterable[Mount]) -> list[Mount]:
    """The deepest mount on a path wins, and then the last."""
    latest = {mount.path: mount for mount in mounts}
    return sorted(latest.values(), key=lambda mount: len(mount.path.parts))


def _arguments(mounts: Iterable[Mount]) -> list[str]:
    words, remounts = [], []
    for kind, path, source in mounts:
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
