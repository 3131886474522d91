"""For `doctor`: what a killed `land`, `sync`, `pull` or `revert` has left half done."""

from collections.abc import Iterator

from agenthome.agents.workspace import move_checkout, move_record
from agenthome.agents.workspace.move_record import Owner
from agenthome.errors import InputError, RefusedError
from agenthome.landing import main_checkout, revert
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import locks
from agenthome.results.project import Problem

_FIX = "Run `agenthome doctor --fix`."


def of_main(context: Context) -> list[Problem]:
    """Raises the problem if the settings cannot be read, since they may be half-written too."""
    if not context.has_repo:
        return []
    found = list(_problems(move_record.of_main(context)))
    for problem in found:
        try:
            _ = context.reread().settings
        except InputError as error:
            raise RefusedError(problem.code, problem.message, problem.remedy) from error
    return found


def of_agent(agent: Agent) -> Iterator[Problem]:
    return _problems(move_record.of_agent(agent))


def fix_main(context: Context) -> list[Problem]:
    """Call this before the settings are read. Returns what it has fixed."""
    if not context.has_repo or not permissions.allows(context, Permission.LAND):
        return []
    found = list(_problems(move_record.of_main(context)))
    main_checkout.recover_unless_running(context)
    return found


def of_reverts(context: Context) -> Iterator[Problem]:
    if not context.has_repo or locks.is_in_use(context, "land"):
        return
    for land in revert.unfinished(context):
        message = f"{land.record.name}'s work was reverted, but has not been given back"
        yield Problem(None, "unfinished_revert", message, _FIX, fixable=True)


def fix_reverts(context: Context) -> None:
    if any(of_reverts(context)) and permissions.allows(context, Permission.REVERT):
        revert.finish_all(context)


def _problems(owner: Owner) -> Iterator[Problem]:
    if move_record.pending(owner) and not move_checkout.is_running(owner):
        try:
            move_checkout.require_finished(owner)
        except RefusedError as error:
            yield Problem(owner.agent, error.code, error.message, error.hint, fixable=True)
