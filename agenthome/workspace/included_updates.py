"""Giving an agent its included files, and later updating the copies that it has not edited."""

import filecmp
import os
from dataclasses import dataclass, field
from pathlib import Path

from agenthome.errors import short_list
from agenthome.state import agent_changes, jsonfile
from agenthome.state.agent_changes import signature
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.workspace import worktreeinclude


@dataclass(frozen=True)
class _Copies:
    signatures: dict[str, str] = field(default_factory=dict)
    """Of each file just after it was copied."""


@dataclass(frozen=True)
class Updates:
    to_copy: list[str]
    edited: list[str]
    """These changed in the main checkout, but the agent or `setup` has edited its copy."""


def copy_missing(context: Context, record: Record) -> None:
    _remember(context, record, worktreeinclude.copy(context, record))


def find(context: Context, record: Record) -> Updates:
    updates, copies = Updates([], []), _load(context, record)
    if not (record.has_worktree and worktreeinclude.patterns(context)):
        return updates
    for name in worktreeinclude.to_copy(context, record):
        source, target = context.root / name, record.worktree / name
        if not os.path.lexists(target):
            if name not in copies:  # Otherwise the agent deleted it.
                updates.to_copy.append(name)
        elif source.is_file() and target.is_file() and not target.is_symlink():
            # A copy has its source's time, so the source is as it was if it has that signature.
            if signature(source.resolve()) == copies.get(name) or filecmp.cmp(
                source, target, shallow=False
            ):
                continue
            is_unedited = _is_unedited(context, record, name, copies)
            (updates.to_copy if is_unedited else updates.edited).append(name)
    return updates


def apply(context: Context, record: Record) -> None:
    names = find(context, record).to_copy
    for name in names:
        worktreeinclude.copy_one(context, record, name)
    context.note(f"copied {short_list(names)} from the main checkout", record.name)
    _remember(context, record, names)
    agent_changes.mark_provided(context, record, names)


def _is_unedited(context: Context, record: Record, name: str, copies: dict[str, str]) -> bool:
    target = record.worktree / name
    if name in copies:
        return signature(target) == copies[name]
    # An earlier release kept no list of copies. `setup` has not edited one that is older than it.
    is_provided = agent_changes.provided(context, record).get(name) == signature(target)
    return is_provided and target.stat().st_mtime_ns < record.checked_out


def _remember(context: Context, record: Record, names: list[str]) -> None:
    new = {name: signature(record.worktree / name) for name in names}
    jsonfile.save(_path(context, record), _Copies(_load(context, record) | new))


def _load(context: Context, record: Record) -> dict[str, str]:
    stored = jsonfile.load(_path(context, record), _Copies, "Delete it, then try again.")
    return (stored or _Copies()).signatures


def _path(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "included.json"
