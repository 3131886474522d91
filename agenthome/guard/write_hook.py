"""The hook that a runtime calls before it edits a file. Blocks what the lease would later reject.

It runs before every write, so it imports little.
"""

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from agenthome.git import layout
from agenthome.git.runner import git
from agenthome.guard.lease import rules
from agenthome.project.store import identity, records
from agenthome.project.store.records import Record
from agenthome.util.text import printable

SETTINGS = ".claude/settings.json"
BLOCK = 2

_MANAGED = (identity.FOLDER, ".git", ".codex", ".agents/.claude-plugin", SETTINGS)
_PATH_KEYS = ("file_path", "notebook_path", "filePath", "path")
_PATH_IN_PATCH = r"(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.+?)\s*$"


def objection(home: Path, request: str) -> str | None:
    """Why the tool call in a runtime's request must be blocked, or None."""
    call = json.loads(request)
    owner = identity.read(home)
    if owner is None or owner.home != home:
        return "this home's identity file is missing or damaged, or the home was moved"
    record = records.find(owner.store, owner.name)
    if record is None:
        return f"{owner.name} is no longer in its team"
    for given in _paths(call["tool_input"]):
        path = Path(os.path.realpath(Path(call.get("cwd") or home, os.path.expanduser(given))))
        if reason := _reason_to_block(path, record, owner):
            return f"{owner.name} may not write {path}: {reason}"
    return None


def _paths(arguments: dict[str, Any]) -> list[str]:
    """A tool names one file or, as Codex's `apply_patch` does, gives a patch to several."""
    patch = arguments.get("command") or arguments.get("patchText") or ""
    paths = [*filter(None, map(arguments.get, _PATH_KEYS)), *re.findall(_PATH_IN_PATCH, patch)]
    if not paths:
        raise ValueError("it names no file")
    return paths


def _reason_to_block(path: Path, record: Record, owner: identity.Identity) -> str | None:
    worktree = record.home / "worktree"
    query = ("config", "--bool", "core.ignorecase")
    ignore_case = bool(owner.common) and git(worktree, *query, check=False).text == "true"
    fold = str.lower if ignore_case else str

    def is_in(folder: Path) -> bool:
        return Path(fold(str(path))).is_relative_to(fold(str(folder)))

    if owner.common and is_in(worktree):
        names = path.parts[len(worktree.parts) :]
        if names and fold(names[0]) == ".git":
            return "it belongs to git"
        return _lease_violation(record, "/".join(names) or ".", ignore_case)
    if is_in(record.home):
        is_managed = any(is_in(record.home / name) for name in _MANAGED)
        return "agenthome manages it" if is_managed else None
    if identity.enclosing_home(path):
        return "it is in another agent's home"
    if is_in(owner.common or owner.store):
        return "it belongs to git or to agenthome"
    is_checkout = owner.common and layout.git_dir_of(record.root)
    if is_checkout and is_in(record.root) and not record.tracks_main:
        return f"it is in the main checkout; make the change in {worktree}"
    return None


def _lease_violation(record: Record, path: str, ignore_case: bool) -> str | None:
    worktree, main = record.home / "worktree", str(record.main_branch)
    file = rules.read(worktree, f"refs/heads/{main}", main)
    lease = rules.Lease(file, rules.agent_allow_lists(record), ignore_case)
    reason = lease.why_not_writable(path)
    if reason is None:
        return None
    # An ignored file does not change the repo, so it is allowed unless the lease forbids it.
    if not lease.why_forbidden(path) and git(worktree, "check-ignore", f"./{path}", check=False).ok:
        return None
    return f"it is {reason}"


def main() -> int:
    try:
        reason = objection(Path(sys.argv[1]), sys.stdin.buffer.read().decode("utf-8-sig"))
    except Exception as error:  # Any status but 2 would let the write through.
        reason = f"the write could not be checked: {type(error).__name__}: {error}"
    if reason is None:
        return 0
    advice = "If you need this, report it to your lead."
    sys.stderr.write(f"agenthome: {printable(reason)}.\n{advice}\n")
    return BLOCK


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # Skip Python's shutdown, which would take a tenth of the run time.
