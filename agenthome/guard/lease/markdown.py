"""A lease in Markdown, for an agent's instructions and its task."""

from collections.abc import Iterable

from agenthome.guard.lease.rules import FILE, Lease
from agenthome.util.text import code


def describe(lease: Lease) -> str:
    if not lease.has_rules:
        return "No lease limits which files you change. Keep to what your task needs."
    file, lines = lease.file, []
    allowed = [] if file is None or file.allowed_write is None else [file.allowed_write]
    allow_lists = [*allowed, *lease.narrowed]
    if file and file.repo_root != ".":
        lines.append(f"Work only inside {code(file.repo_root)}; the paths here start from there.")
    if () in allow_lists:
        lines.append("You may change nothing in the repo.")
    else:
        for index, paths in enumerate(allow_lists):
            opening = "Of those, only" if index else "You may change only"
            lines.append(f"{opening}: {_format_paths(paths)}.")
    if file and file.forbidden:
        lines.append(f"Never write, even if git ignores it: {_format_paths(file.forbidden)}.")
    if file and file.max_untracked is not None:
        lines.append(f"Untracked files allowed when you hand over: {file.max_untracked}.")
    lines.append(
        f"`agenthome lease check` checks your changes against `{FILE}` on the main branch. "
        "If you need a path outside your lease, stop and report it. Never widen your own lease."
    )
    return "\n".join(f"- {line}" for line in lines)


def _format_paths(paths: Iterable[str]) -> str:
    return ", ".join(map(code, paths))
