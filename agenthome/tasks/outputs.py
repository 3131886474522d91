"""A task's outputs: files or folders, stored as paths from the agent's home."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import objects, refs, trees
from agenthome.git.status import Status
from agenthome.guard.lease import violations
from agenthome.project.agent import Agent
from agenthome.project.store import identity, task_store
from agenthome.project.task import Baseline
from agenthome.util import files

ABSENT, EMPTY = "absent", "empty"
HOME_FOLDERS = ("reports", "scratch")


def normalize(given: str, agent: Agent | None = None) -> str:
    """The path from the home. A task in the backlog has no agent yet.

    A relative path is in the worktree, unless it starts with one of the home's own folders.
    """
    relative = given.removeprefix(f"{agent.home}/") if agent else given
    path = posixpath.normpath(relative)
    top, has_worktree = path.split("/")[0], agent is None or agent.has_worktree
    reserved = ("", ".", "..", "work-main", identity.FOLDER, task_store.TASK_FILE)
    if (
        top in reserved
        or ".git" in path.split("/")
        or path == "worktree"
        or "\0" in path
        or (top == "worktree" and not has_worktree)
    ):
        hint = "Give a path in the worktree, such as src/log.py, or one such as reports/audit.md."
        raise InputError("invalid_output", f"'{given}' cannot be an output", hint)
    is_from_home = relative != given or top in (*HOME_FOLDERS, "worktree") or not has_worktree
    return path if is_from_home else f"worktree/{path}"


def repo_path(output: str) -> str | None:
    return output.removeprefix("worktree/") if output.startswith("worktree/") else None


def files_of(agent: Agent, output: str) -> list[Path]:
    """The files that make up an output. Links that point outside the home do not count."""
    path = agent.home / output
    paths = [path / name for name, _ in files.walk(path)] if path.is_dir() else [path]
    return [file for file in paths if file.is_file() and file.resolve().is_relative_to(agent.home)]


def digest(agent: Agent, output: str) -> str:
    output_files = files_of(agent, output)
    hasher = hashlib.sha256()
    has_content = False
    for file in output_files:
        hasher.update(files.as_bytes(f"{file.relative_to(agent.home)}\0"))
        with file.open("rb") as source:
            while chunk := source.read(1 << 20):
                hasher.update(chunk)
                has_content = has_content or bool(chunk.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe"))
    if has_content:
        return hasher.hexdigest()
    return EMPTY if output_files else ABSENT


def has_new_report(agent: Agent, baseline: Baseline) -> bool:
    # The clock that the kernel uses for file times can be a tick behind the one that Python reads.
    assigned = datetime.fromisoformat(baseline.time).timestamp() - 0.01
    new = (file for file in files_of(agent, "reports") if file.stat().st_mtime >= assigned)
    return any(digest(agent, str(file.relative_to(agent.home))) != EMPTY for file in new)


def own_changes(agent: Agent, baseline: Baseline, head: str | None) -> list[str]:
    """The paths that the task's commits changed, except those changed only by merging main."""
    if not (head and baseline.revision):
        return []
    history = violations.history(agent.worktree, head, agent.target_tip(), baseline.revision)
    own = {change.path for change in history}
    return [c.path for c in trees.changes(agent.worktree, baseline.revision, head) if c.path in own]


def problems(
    agent: Agent, baseline: Baseline, status: Status | None
) -> Iterator[tuple[str, str | None]]:
    """Each output, paired with what is wrong with it, or with None if nothing is."""
    changed = own_changes(agent, baseline, status.head if status else None)
    for output, before in baseline.outputs.items():
        now, path = digest(agent, output), repo_path(output)
        if now in (ABSENT, EMPTY):
            yield output, "does not exist" if now == ABSENT else "is empty"
        elif now == before:
            yield output, "has not changed since the task was assigned"
        elif path and status and not _is_committed(agent, path, status):
            yield output, f"is not committed on {agent.record.branch}"
        elif path and not _contains_any(path, changed):
            # The change on disk is in an ignored file, or it came from main.
            advice = _if_merged_by_hand(agent, baseline, status.head if status else None)
            yield output, f"has not changed in any commit that main lacks{advice}"
        else:
            yield output, None


def _if_merged_by_hand(agent: Agent, baseline: Baseline, head: str | None) -> str:
    """Work that was merged before it was verified looks the same as a sync with main."""
    has_moved = head != baseline.revision
    if head and has_moved and refs.is_ancestor(agent.repo, head, agent.target_tip()):
        return f" (if it was merged by hand, a lead can run `agenthome task cancel {agent.name}`)"
    return ""


def _contains_any(path: str, names: Iterable[str]) -> bool:
    return any(f"{name}/".startswith(f"{path}/") for name in names)


def _is_committed(agent: Agent, path: str, status: Status) -> bool:
    has_uncommitted_changes = _contains_any(path, status.uncommitted)
    return bool(
        status.head
        and status.branch == agent.record.branch
        and not has_uncommitted_changes
        and objects.entry(agent.worktree, status.head, path)
    )
