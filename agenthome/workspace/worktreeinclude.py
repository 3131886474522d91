"""`.worktreeinclude`: ignored files that a new worktree gets its own copy of."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from agenthome.config import load
from agenthome.git.runner import failure, git, nul_joined
from agenthome.state import identity
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files, sparse_files

FILE = ".worktreeinclude"
DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor", "target")

_FICLONE = 0x40049409


def patterns(context: Context) -> str:
    exists = context.main_checkout is not None and (context.root / FILE).exists()
    return load.read_text(context.root / FILE) if exists else ""


def copy(context: Context, record: Record) -> None:
    @cache
    def is_skipped(folder: Path) -> bool:
        """Whether a folder is, or is inside, one that is never copied. Warns once for each."""
        if folder == Path() or is_skipped(folder.parent):
            return folder != Path()
        if reason := _reason_to_skip(context, context.root / folder):
            context.warn(f"{folder} was not copied: {reason}", record.name)
        return bool(reason)

    for name in map(Path, _files_to_copy(context)):
        source, target = context.root / name, record.worktree / name
        if is_skipped(name if files.is_real_folder(source) else name.parent):
            continue
        # Do not follow a tracked link that leads out of the worktree.
        if not os.path.lexists(target) and target.parent.resolve().is_relative_to(record.worktree):
            _make_parents(source, target)
            _copy_entry(context, record, source, target)


def shared_dependencies(worktree: Path) -> Iterator[str]:
    for name in DEPENDENCY_FOLDERS:
        link = worktree / name
        if link.is_symlink() and not Path(os.path.realpath(link)).is_relative_to(worktree):
            yield (
                f"{name} is a link that leaves the worktree, so an install there changes other "
                "checkouts, and tests may run their code"
            )


def _files_to_copy(context: Context) -> list[str]:
    """Untracked files that match the patterns and that git ignores. Git does the matching."""
    with tempfile.NamedTemporaryFile() as listing:
        listing.write(patterns(context).encode())
        listing.flush()
        options = ("--others", "--ignored", "-z", f"--exclude-from={listing.name}")
        matching = git(context.root, "ls-files", *options).fields
    names = nul_joined(f"./{name}" for name in matching)  # Git reads a leading `:` as magic.
    ignored = git(context.root, "check-ignore", "-z", "--stdin", stdin=names, check=False)
    if ignored.status > 1:  # 1 only means that none is ignored.
        raise failure("check-ignore", ignored)
    return ignored.fields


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


def _copy_entry(context: Context, record: Record, source: Path, target: Path) -> None:
    if source.is_symlink():
        destination = Path(os.path.normpath(source.parent / os.readlink(source)))
        if destination.is_relative_to(context.root):  # It will point at the agent's own copy.
            files.link(target, os.path.relpath(destination, source.parent))
            return
        if not source.is_file():
            name = source.relative_to(context.root)
            message = f"{name} was not copied: it is a link that leaves the checkout"
            context.warn(message, record.name)
            return
    if source.is_file():
        _clone(source, target)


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
