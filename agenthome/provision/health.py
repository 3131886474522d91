"""Whether an agent on disk is what its record says. These checks start no git."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git import layout, refs, status
from agenthome.guard import fence
from agenthome.provision import home, journal, relocation
from agenthome.store import files, identity, records
from agenthome.store.records import Record
from agenthome.store.site import Site

FIX = "Run `agenthome doctor --fix`."

# With one of these, the home and the worktree are still provably the agent's.
_MINOR = ("identity_missing", "fence_missing", "link_missing")


@dataclass(frozen=True)
class Problem:
    agent: str | None
    code: str
    message: str
    remedy: str


def problems(site: Site, record: Record) -> list[Problem]:
    if record.operation and not relocation.rebound(site, record):
        error = journal.unfinished(record)
        return [Problem(record.name, error.code, error.message, error.hint)]
    return damage(site, record)


def damage(site: Site, record: Record) -> list[Problem]:
    found = _at_home(site, record) if home.is_ours(site, record) else [_lost(site, record)]
    return [Problem(record.name, *details) for details in found]


def require(site: Site, record: Record) -> Record:
    """Refuse to work with an agent that is incomplete or broken."""
    refuse(problems(site, record))
    return record


def refuse(found: Iterable[Problem | None]) -> None:
    for problem in filter(None, found):
        raise RefusedError(problem.code, problem.message, problem.remedy)


def serious(found: Iterable[Problem]) -> list[Problem]:
    return [problem for problem in found if problem.code not in _MINOR]


def require_in_place(site: Site, record: Record) -> Record:
    """Refuse to resume an operation at paths that the repo has left."""
    return require(site, record) if relocation.rebound(site, record) else record


def sound(site: Site, name: str) -> Record:
    return require(site, records.get(site.store, name))


def off_branch(site: Site, record: Record) -> Problem | None:
    """This one asks git."""
    if not record.slot or (current := refs.points_at(record.worktree, "HEAD")) == record.branch:
        return None
    where = f"on '{current}'" if current else "on a detached HEAD"
    remedy = f"Run `git switch {record.branch}` in {record.worktree}."
    if paused := status.paused_operation(site.git_dir(record)):
        remedy = f"Finish or abort the {paused} in {record.worktree}."
    message = f"{record.name}'s worktree is {where}, not on '{record.branch}'"
    return Problem(record.name, "off_branch", message, remedy)


def require_branch(site: Site, record: Record) -> Record:
    refuse([off_branch(site, record)])
    return record


def _lost(site: Site, record: Record) -> tuple[str, str, str]:
    name = record.name
    if relocation.rebound(site, record):
        return "repo_moved", f"the repo was moved or copied since {name} was added", FIX
    if moved := _search(site, record):
        remedy = f"Move it back to {record.home}."
        return "home_moved", f"{name}'s home was moved to {moved}", remedy
    if os.path.lexists(record.home):
        message = f"the folder at {record.home} is not {name}'s home"
        return "home_not_ours", message, f"Put the real one back, or {_give_up(record)}"
    message = f"{name}'s home, {record.home}, was deleted or moved"
    return "home_missing", message, f"Put it back, or {_give_up(record)}"


def _search(site: Site, record: Record) -> Path | None:
    nearby = (folder for parent in {site.homes, record.home.parent} for folder in parent.glob("*"))
    for folder in (*filter(None, [site.place.home]), *nearby):
        if folder != record.home and (found := identity.read(folder)) and found.id == record.id:
            return folder
    return None


def _at_home(site: Site, record: Record) -> Iterator[tuple[str, str, str]]:
    name = record.name
    if identity.read(record.home) is None:
        yield "identity_missing", f"{name}'s home has lost its identity file", FIX
    if site.settings.fence and not fence.stands(record.home):
        first = f"Move {record.home / '.git'} away. " if fence.is_replaced(record.home) else ""
        yield "fence_missing", f"{name}'s home has lost its fence", first + FIX
    target = home.link_target(site, record)
    if target and files.link_target(record.work_main) != target:
        blocked = record.work_main.exists() and not record.work_main.is_symlink()
        first = f"Move {record.work_main} away. " if blocked else ""
        yield "link_missing", f"{name}'s work-main is not a link to the main checkout", first + FIX
    if record.slot and not os.path.lexists(record.worktree):
        message = f"{name}'s worktree is gone"
        yield "worktree_missing", message, f"Put it back, or {_give_up(record)}"
    elif record.slot and not layout.paired(record.worktree, site.git_dir(record)):
        message = f"{record.worktree} is not the worktree that was made for {name}"
        yield "worktree_not_ours", message, f"Put the real one back, or {_give_up(record)}"


def _give_up(record: Record) -> str:
    return f"run `agenthome team retire {record.name} --force`."
