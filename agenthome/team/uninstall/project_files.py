"""The files in a checkout that are about agenthome. They are the project's, so nearly all stay.

The exception is an untracked `agenthome.toml` that agenthome wrote. That goes with the archives,
since a restore needs the hooks, runtimes and hosts in it.
"""

from collections.abc import Iterator
from pathlib import Path

from agenthome.git import layout
from agenthome.git.runner import git
from agenthome.guard.lease import rules
from agenthome.project import settings_files
from agenthome.project.blueprints import lookup
from agenthome.project.config import settings
from agenthome.project.context import Context
from agenthome.team.uninstall.traces import Trace
from agenthome.util import files

_FIRST_WORDS = b"# Settings for agenthome. "
_MAY_RUN_IT = (".claude/settings.json", ".claude/settings.local.json", ".mcp.json")


def to_purge(context: Context) -> list[Trace]:
    path = settings_files.to_edit(context)
    is_ours = not path.is_symlink() and (files.read(path) or b"").startswith(_FIRST_WORDS)
    if is_ours and not _is_tracked(path):
        return [Trace(f"the untracked {settings.FILE}", path.unlink)]
    return []


def kept(context: Context, *, purge: bool) -> Iterator[str]:
    path = settings_files.to_edit(context)
    if path.exists() and not to_purge(context):
        yield _as_yours(path.parent, settings.FILE)
    elif path.exists() and not purge:
        yield f"{settings.FILE}, which a restore needs"
    for name in (rules.FILE, lookup.PROJECT):
        if (path.parent / name).exists():
            yield _as_yours(path.parent, str(name))
    for name in _MAY_RUN_IT:
        if b"agenthome" in (files.read(path.parent / name) or b""):
            yield f"{name}, which still runs agenthome: take that out yourself"


def _as_yours(checkout: Path, name: str) -> str:
    if _is_tracked(checkout / name):
        return f"{name}, which is tracked: `git rm` removes it"
    return f"{name}, which is yours to delete"


def _is_tracked(path: Path) -> bool:
    checkout = next(filter(layout.git_dir_of, path.parents), None)
    return bool(checkout and git(checkout, "--literal-pathspecs", "ls-files", "--", path).raw)
