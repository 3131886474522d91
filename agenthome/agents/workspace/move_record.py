"""What is kept while a checkout moves to another commit, so that the move can be undone.

Git removes a file before it writes the new version. So a second name for the old file keeps it
whole, and putting it back needs no disk space and no filter.
"""

import hashlib
import os
import shutil
import stat
import time
from collections.abc import Sequence
from pathlib import Path

from agenthome.errors import FailedError, short_list
from agenthome.git import layout, objects
from agenthome.git.objects import TreeEntry
from agenthome.git.trees import Change
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store.agent_changes import signature
from agenthome.project.store.stored import Stored
from agenthome.util import files, parallel
from agenthome.util.value import Value


class Owner(Value):
    """Whose checkouts move: the person's, under the land lock, or an agent's, under its own."""

    context: Context
    agent: str | None
    base: Path
    """Recorded paths start here, so that they hold if the repo is moved."""
    folder: Path

    @property
    def lock(self) -> str:
        return f"agent-{self.agent.lower()}" if self.agent else "land"

    def warn(self, message: str) -> None:
        self.context.warn(message, self.agent)


def of_main(context: Context) -> Owner:
    return Owner(context, None, context.common, context.store / "moves")


def of_agent(agent: Agent) -> Owner:
    return Owner(agent.context, agent.name, agent.worktree, agent.state_folder / "moves")


class MoveRecord(Value):
    checkout: str
    ref: str | None
    """The branch that moves too. A submodule has none."""
    old: str
    new: str
    began: int
    """By the filesystem's clock, which also dates git's lock files."""
    entries: dict[str, str | None]
    """The new mode and id of each path that git is to change. None for a deletion."""
    kept: dict[str, str]
    """The signature of each old file."""
    folders: dict[str, int]
    """The mode of each folder at or above those paths."""


_RECORD = Stored("move.json", MoveRecord, None)


class Move:
    """A move that has begun, and is not yet known to be finished or undone."""

    def __init__(self, owner: Owner, folder: Path, record: MoveRecord) -> None:
        self.owner, self.folder, self.record = owner, folder, record
        self.checkout = Path(os.path.normpath(owner.base / record.checkout))
        self.entries = {
            path: TreeEntry(*entry.split(" ")) if entry else None
            for path, entry in record.entries.items()
        }

    @property
    def is_reachable(self) -> bool:
        """False if the checkout has been removed since."""
        return bool(layout.git_dir_of(self.checkout)) or layout.is_git_dir(self.checkout)

    def kept(self, path: str) -> Path:
        return _kept(self.folder, path)

    def is_as_before(self, path: str) -> bool:
        """Whether git has left a file alone, or the file has been put back."""
        if path not in self.record.kept or not files.info_below(self.checkout, path):
            return False
        file, kept = self.checkout / path, self.kept(path)
        if signature(file) != signature(kept):  # A hard link shares it, even after an edit.
            return False
        if file.is_symlink():
            return files.link_target(file) == files.link_target(kept)
        return file.samefile(kept) or files.read(file) == files.read(kept)

    def flush(self) -> None:
        """Make what is now at the changed paths survive a power cut."""
        paths = {".", *self.entries, *files.parent_folders(self.entries)}
        parallel.each(files.flush, [self.checkout / path for path in paths])

    def set_aside(self, sources: dict[str, Path], why: str) -> None:
        """Keep files that may hold someone's edit, and say where."""
        if sources:
            folder = self.owner.context.store / "set-aside" / self.folder.name
            for path, source in sources.items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                files.link_or_copy(source, folder / path)
            self.owner.warn(f"{why}, and kept in {folder}: {short_list(sources)}")

    def end(self) -> None:
        overwritten = {
            path: self.kept(path)
            for path, before in self.record.kept.items()
            if signature(self.kept(path)) not in (before, "absent") and not self.is_as_before(path)
        }
        self.set_aside(overwritten, f"edited while {self.checkout} was being updated")
        _RECORD.delete(self.folder)
        shutil.rmtree(self.folder)
        files.remove_if_empty(self.owner.folder)


def begin(
    owner: Owner, checkout: Path, ref: str | None, old: str, new: str, changes: Sequence[Change]
) -> Move:
    """Keep the files that are about to change. All of this is on disk when it returns."""
    folder = owner.folder / str(time.time_ns())
    entries = {c.path: None if c.kind == "D" else f"{c.mode} {c.id}" for c in changes}
    kept, folders = {}, {}
    folder.mkdir(parents=True)
    try:
        for path in {*entries, *files.parent_folders(entries)}:
            info = files.info_below(checkout, path)
            if info and stat.S_ISDIR(info.st_mode):
                folders[path] = stat.S_IMODE(info.st_mode)
            elif info and path in entries:
                _require_writable((checkout / path).parent)
                files.link_or_copy(checkout / path, _kept(folder, path))
                kept[path] = signature(_kept(folder, path))
        new_objects = objects.loose_files(layout.git_dir_of(checkout) or checkout, old, new)
        above = {owner.folder, owner.folder.parent, *(file.parent for file in new_objects)}
        parallel.each(files.flush, [*new_objects, *above])
        relative, began = os.path.relpath(checkout, owner.base), folder.stat().st_mtime_ns
        record = MoveRecord(relative, ref, old, new, began, entries, kept, folders)
        _RECORD.save(folder, record, durable=True)
    except BaseException:
        shutil.rmtree(folder)
        files.remove_if_empty(owner.folder)
        raise
    return Move(owner, folder, record)


def pending(owner: Owner) -> list[Move]:
    """The moves that have not ended. A submodule's comes before its parent's."""
    records = {folder: _RECORD.load(folder) for folder in owner.folder.glob("*")}
    moves = [Move(owner, folder, record) for folder, record in records.items() if record]
    return sorted(moves, key=lambda move: len(move.checkout.parts), reverse=True)


def remove_leftovers(owner: Owner) -> None:
    """Remove what a move has left if it was killed just before its record, or just after."""
    if owner.folder.exists() and not pending(owner):
        shutil.rmtree(owner.folder)


def _kept(folder: Path, path: str) -> Path:
    return folder / hashlib.sha256(os.fsencode(path)).hexdigest()


def _require_writable(folder: Path) -> None:
    """Git only warns if it cannot delete a file, and that file would then look like new work."""
    if not os.access(folder, os.W_OK):
        hint = "Make it writable, then run the same command again."
        raise FailedError("disk_failed", f"the folder {folder} is read-only", hint)
