"""A lease in Markdown, for an agent's instructions and its task."""

from collections.abc import Iterable

from agenthome.lease.rules import FILE, Lease
from agenthome.util.text import code


def describe(lease: Lease) -> str:
    if not lease.binds:
        return "No lease limits which files you change. Keep to what your task needs."
    file, lines = lease.file, []
    allowed = [] if file is None or file.allowed_write is None else [file.allowed_write]
    lists = [*allowed, *lease.narrowed]
    if file and file.repo_root != ".":
        lines.append(f"Work only inside {code(file.repo_root)}; the paths here start from there.")
    if () in lists:
        lines.append("You may change nothing in the repo.")
    else:
        openings = ["You may change only", *["Of those, only"] * len(lists)]
        lines += [
            f"{words}: {_listed(paths)}." for words, paths in zip(openings, lists, strict=False)
        ]
    if file and file.forbidden:
        lines.append(f"Never write, even if git ignores it: {_listed(file.forbidden)}.")
    if file and file.max_untracked is not None:
        lines.append(f"Untracked files allowed when you hand over: {file.max_untracked}.")
    lines.append(
        f"`agenthome lease check` gives the verdict, from `{FILE}` on the main branch. If you need "
        "a path that you lack, stop and report it. Never widen your own lease."
    )
    return "\n".join(f"- {line}" for line in lines)


def _listed(paths: Iterable[str]) -> str:
    return ", ".join(map(code, paths))
