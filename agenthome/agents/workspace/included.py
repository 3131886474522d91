"""`.worktreeinclude`: ignored files that a new worktree gets its own copy of."""

import fcntl
import filecmp
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from agenthome.errors import short_list
from agenthome.git.runner import failure, git, nul_joined
from agenthome.project.agent import Agent
from agenthome.project.config import load
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, identity
from agenthome.project.store.agent_changes import signature
from agenthome.project.store.stored import Stored
from agenthome.util import files, sparse_files

FILE = ".worktreeinclude"
DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor", "target")

_FICLONE = 0x40049409


# The signature of each file, just after it was copied.
_COPIES = Stored("included.json", dict[str, str], field="signatures")


def patterns(context: Context) -> str:
    exists = context.main_checkout is not None and (context.root / FILE).exists()
    return load.read_text(context.root / FILE) if exists else ""


def copy(agent: Agent) -> list[str]:
    """Copy the files that the worktree does not have yet, and return their paths."""
    missing = [name for name in to_copy(agent) if not os.path.lexists(agent.worktree / name)]
    for name in missing:
        _copy_one(agent, name)
    return missing


def remember_copies(agent: Agent, names: list[str]) -> None:
    new = {name: signature(agent.worktree / name) for name in names}
    _COPIES.save(agent.state_folder, _copies(agent) | new)


def find_updates(agent: Agent) -> tuple[list[str], list[str]]:
    """What has changed in the main checkout: the files to copy, and those with an edited copy."""
    if not (agent.has_worktree and patterns(agent.context)):
        return [], []
    copies = _copies(agent)
    updates: list[str] = []
    edited: list[str] = []
    for name in to_copy(agent):
        source, target = agent.context.root / name, agent.worktree / name
        if not os.path.lexists(target):
            if name not in copies:  # Otherwise the agent deleted it.
                updates.append(name)
        elif source.is_file() and target.is_file() and not target.is_symlink():
            # A copy has its source's time, so the source is as it was if it has that signature.
            is_as_copied = signature(source.resolve()) == copies.get(name)
            if not is_as_copied and not filecmp.cmp(source, target, shallow=False):
                (updates if _is_unedited(agent, name, copies) else edited).append(name)
    return updates, edited


def update(agent: Agent) -> None:
    names, _ = find_updates(agent)
    for name in names:
        _copy_one(agent, name)
    agent.note(f"copied {short_list(names)} from the main checkout")
    remember_copies(agent, names)
    agent_changes.mark_provided(agent, names)


def _copies(agent: Agent) -> dict[str, str]:
    return _COPIES.load(agent.state_folder) or {}


def _is_unedited(agent: Agent, name: str, copies: dict[str, str]) -> bool:
    target = agent.worktree / name
    if name in copies:
        return signature(target) == copies[name]
    # An earlier release kept no list of copies. `setup` has not edited one that is older than it.
    is_provided = agent_changes.provided(agent).get(name) == signature(target)
    return is_provided and target.stat().st_mtime_ns < agent.record.checked_out


def to_copy(agent: Agent) -> list[str]:
    """The included files that a worktree may have a copy of. Warns of each that it may not."""

    @cache
    def is_skipped(folder: Path) -> bool:
        """Whether a folder is, or is inside, one that is never copied. Warns once for each."""
        if folder == Path() or is_skipped(folder.parent):
            return folder != Path()
        if reason := _reason_to_skip(agent.context, agent.context.root / folder):
            agent.warn(f"{folder} was not copied: {reason}")
        return bool(reason)

    ignored, not_ignored = matching(agent.context)
    if not_ignored:
        why = f"{FILE} lists it, but git does not ignore it. Ignore it, or commit it"
        agent.warn(f"{short_list(not_ignored)} was not copied: {why}")
    names = []
    for name in map(Path, ignored):
        source, target = agent.context.root / name, agent.worktree / name
        if is_skipped(name if files.is_real_folder(source) else name.parent):
            continue
        if source.is_symlink() and not source.is_file() and not link_inside(agent.context, source):
            agent.warn(f"{name} was not copied: it is a link that leaves the checkout")
        # Do not follow a tracked link that leads out of the worktree.
        elif target.parent.resolve().is_relative_to(agent.worktree):
            names.append(str(name))
    return names


def _copy_one(agent: Agent, name: str) -> None:
    source, target = agent.context.root / name, agent.worktree / name
    _make_parents(source, target)
    if destination := link_inside(agent.context, source):  # It will point at the agent's own copy.
        files.link(target, os.path.relpath(destination, source.parent))
    elif source.is_file():
        _clone(source, target)


def shared_dependencies(worktree: Path) -> Iterator[str]:
    for name in DEPENDENCY_FOLDERS:
        link = worktree / name
        if link.is_symlink() and not Path(os.path.realpath(link)).is_relative_to(worktree):
            yield (
                f"{name} is a link that leaves the worktree, so an install there changes other "
                "checkouts, and tests may run their code"
            )


def matching(context: Context) -> tuple[list[str], list[str]]:
    """The untracked files that match the patterns: those that git ignores, and the rest."""
    import tempfile

    with tempfile.NamedTemporaryFile() as listing:
        listing.write(patterns(context).encode())
        listing.flush()
        options = ("--others", "--ignored", "-z", f"--exclude-from={listing.name}")
        matches = git(context.root, "ls-files", *options).fields
    names = nul_joined(f"./{name}" for name in matches)  # Git reads a leading `:` as magic.
    ignored = git(context.root, "check-ignore", "-z", "--stdin", stdin=names, check=False)
    if ignored.status not in (0, 1):  # 1 only means that none is ignored.
        raise failure("check-ignore", ignored)
    known = set(ignored.fields)
    return ignored.fields, [name for name in matches if f"./{name}" not in known]


def _reason_to_skip(context: Context, folder: Path) -> str | None:
    if (folder / "pyvenv.cfg").exists():
        return "a copied virtualenv still runs main's code. Build one in the `setup` hook"
    if folder == context.homes or (folder / identity.FOLDER).exists():
        return "it holds agents' homes. Make what the worktree needs in the `setup` hook"
    if os.path.lexists(folder / ".git"):
        return "it is a repo of its own. Clone it in the `setup` hook"
    return None


def _make_parents(source: Path, target: Path) -> None:
    """Create the parent folders with the source's modes, so that a private one stays private."""
    if not target.parent.exists():
        _make_parents(source.parent, target.parent)
        target.parent.mkdir()
        target.parent.chmod(source.parent.stat().st_mode & 0o777 | 0o700)


def link_inside(context: Context, source: Path) -> Path | None:
    """Where a link leads, if that is inside the checkout."""
    target = files.link_target(source)
    destination = Path(os.path.normpath(source.parent / target)) if target else None
    return destination if destination and destination.is_relative_to(context.root) else None


def _clone(source: Path, target: Path) -> None:
    """Copy a file, sharing its blocks where the filesystem can. A hard link would share edits."""
    with source.open("rb") as reader, files.atomic_write(target, 0o600) as writer:
        cloned = False
        if sys.platform == "linux":
            with suppress(OSError):
                cloned = fcntl.ioctl(writer.fileno(), _FICLONE, reader.fileno()) == 0
        if not cloned:
            sparse_files.copy(reader, writer, sparse_files.extents(reader), source.stat().st_size)
        info = source.stat()
        os.fchmod(writer.fileno(), info.st_mode & 0o777)
        os.utime(writer.fileno(), ns=(info.st_atime_ns, info.st_mtime_ns))
