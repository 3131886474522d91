"""Telling an agent's uncommitted work from what provisioning put in its worktree."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from agenthome.git import status
from agenthome.git.status import Status
from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context


@dataclass(frozen=True)
class _Provided:
    files: dict[str, str] = field(default_factory=dict)


def signature(path: Path) -> str:
    """Changes when a file does, and survives retire and restore."""
    try:
        info = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return "absent"
    return "folder" if path.is_dir() else f"{info.st_mode:o} {info.st_size} {info.st_mtime_ns}"


def mark_provided_since(context: Context, record: Record, since: int) -> None:
    """Remember the files that were copied in or made by `setup`, from the time `since` on."""
    seen = status.status(record.worktree, ignored=True)
    loose = seen.edited | seen.untracked | seen.ignored
    mark_provided(
        context, record, (path for path in loose if _stamp(record.worktree / path) >= since)
    )


def mark_provided(context: Context, record: Record, paths: Iterable[str]) -> None:
    """These files are not the agent's work, for as long as they stay as they are."""
    made = {path: signature(record.worktree / path) for path in paths}
    jsonfile.save(_path(context, record), _Provided(_provided(context, record) | made))


def of_checkout(worktree: Path, *, ignored: bool = False, hidden: bool = True) -> Status:
    seen = status.status(worktree, ignored=ignored)
    return replace(seen, edited=seen.edited | status.hidden_edits(worktree)) if hidden else seen


def of_agent(
    context: Context, record: Record, *, ignored: bool = False, hidden: bool = True
) -> Status:
    """The worktree's status, less the files that are still as provisioning left them."""
    seen = of_checkout(record.worktree, ignored=ignored, hidden=hidden)
    provided = _provided(context, record) if seen.edited or seen.untracked or seen.ignored else {}

    def changed(paths: Iterable[str]) -> frozenset[str]:
        return frozenset(
            path
            for path in paths
            if path not in provided or provided[path] != signature(record.worktree / path)
        )

    return replace(
        seen,
        edited=changed(seen.edited),
        untracked=changed(seen.untracked),
        ignored=changed(seen.ignored),
    )


def _provided(context: Context, record: Record) -> dict[str, str]:
    return (jsonfile.load(_path(context, record), _Provided, "Delete it.") or _Provided()).files


def _path(context: Context, record: Record) -> Path:
    return context.state(record) / "provided.json"


def _stamp(path: Path) -> int:
    return path.lstat().st_ctime_ns if os.path.lexists(path) else 0
