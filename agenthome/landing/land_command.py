"""All that `land` does: wait for the work, commit what is left, land it, and retire the agent."""

import os
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, CheckError, InputError, RefusedError, collecting
from agenthome.landing import land, main_checkout
from agenthome.landing.delivery import LandOptions
from agenthome.landing.land import Results
from agenthome.project import permissions, strategy
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import lands
from agenthome.results.landing import Batch, Landed, NotLanded
from agenthome.util.value import Value

_GONE = ("unknown_agent", "unfinished")


class Steps(Value):
    """What is done before and after the land itself."""

    wait: bool = False
    timeout: float | None = None
    commit: bool = False
    retire: bool = False
    keep: bool = False

    def __post_init__(self) -> None:
        if self.retire and self.keep:
            raise InputError("usage", "--retire cannot be used with --keep", "Leave out one.")
        if self.timeout is not None and not (self.wait and self.timeout >= 0):
            raise InputError("usage", "--timeout needs --wait, and 0 seconds or more", "Check it.")


def land_one(teams: Teams, name: str | None, options: LandOptions, steps: Steps) -> Landed:
    """With no name, land the agent whose home the command is run in."""
    if name is None:
        context, name = teams.here, _agent_here(teams.here)
        permissions.as_person_in_home(context)
    else:
        context = _context_of(teams, [name])
    (result,) = _land(teams, context, [name], options, steps).values()
    if isinstance(result, CheckError):
        agent = context.find_agent(name)
        branch = options.into or (agent and agent.record.lands_on)
        result.aftermath = f"The branch {branch} is unchanged." if branch else "Main is unchanged."
    if isinstance(result, AgenthomeError):
        raise result
    return result


def land_many(teams: Teams, names: Sequence[str], options: LandOptions, steps: Steps) -> Batch:
    if not names:
        raise InputError("usage", "no agent was named", "Name the agents to land.")
    if options.message and len(names) > 1:
        raise InputError("usage", "-m is for one agent's work", "Land them one by one.")
    context = _context_of(teams, names)
    results = _land(teams, context, names, options, steps).items()
    landed = {name: result for name, result in results if isinstance(result, Landed)}
    errors = {name: result for name, result in results if isinstance(result, AgenthomeError)}
    changed = [result for result in landed.values() if result.paths]
    for error in errors.values():
        if error.code == "no_check" and not changed:
            raise error  # That is about the project, and not about one agent's work.
    branch = next((result.branch for result in landed.values()), context.main_branch)
    after = context.tip_of(branch)
    moved = (r for r in landed.values() if r.branch == branch and r.before != r.after)
    return Batch(
        branch,
        _earliest(list(moved), after),
        after,
        landed=tuple(landed),
        failed=tuple(_not_landed(context, name, error) for name, error in errors.items()),
        evidence={result.agent: result.evidence for result in changed},
        why={result.agent: result.why for result in changed if result.why},
        commits={result.agent: result.after for result in changed if options.moves_main},
        retired=tuple(name for name, result in landed.items() if result.retired),
        branches={name: r.branch for name, r in landed.items() if r.branch != branch},
    )


def _earliest(moved: list[Landed], otherwise: str) -> str:
    """Where the branch was at first. The agents need not have landed in the order given."""
    afters = {result.after for result in moved}
    return next((result.before for result in moved if result.before not in afters), otherwise)


def _not_landed(context: Context, name: str, error: AgenthomeError) -> NotLanded:
    log = error.details.get("log")
    reason, hint = context.masked(error.message), context.masked(error.hint)
    return NotLanded(name, reason, error.code, hint, log if isinstance(log, Path) else None)


def _agent_here(context: Context) -> str:
    if agent := context.caller.agent:
        return agent.name
    hint = "Give a name, or run this in an agent's worktree. `agenthome status` lists the agents."
    raise InputError("usage", "no agent was named", hint)


def _context_of(teams: Teams, names: Sequence[str]) -> Context:
    context, *others = dict.fromkeys(map(teams.of, names))
    if any(other.has_repo for other in others) and context.has_repo:
        hint = "Land each repo's agents with a command of their own."
        raise InputError("several_repos", "these agents belong to several repos", hint)
    if os.isatty(0):  # An agent's commands have no terminal.
        permissions.as_person_in_home(context)
    return context


def _land(
    teams: Teams, context: Context, names: Sequence[str], options: LandOptions, steps: Steps
) -> Results:
    permissions.require(context, Permission.LAND)
    if not options.dry_run:
        main_checkout.recover_unless_running(context)
    options = options.replace(needs_signal=context.caller.agent is not None)
    results = _take_steps(teams, context, names, options, steps)
    is_trial_commit = steps.commit and not options.moves_main
    for name, result in results.items():
        # The same command may have been ahead of this one, and have retired the agent.
        is_gone = isinstance(result, AgenthomeError) and result.code in _GONE
        if is_gone and (done := _finished_before(context, name, options.into)):
            results[name] = done
        if is_trial_commit and isinstance(result, RefusedError) and result.code == "uncommitted":
            result.advice = "A trial commits nothing. Without it, --commit would commit them."
    return results


def _take_steps(
    teams: Teams, context: Context, names: Sequence[str], options: LandOptions, steps: Steps
) -> Results:
    earlier = {name: _finished_before(context, name, options.into) for name in names}
    names = [done.agent if done else context.agent(name).name for name, done in earlier.items()]
    results: Results = {done.agent: done for done in earlier.values() if done}
    errors: dict[str, AgenthomeError] = {}
    has_committed = False
    deadline = None if steps.timeout is None else time.monotonic() + steps.timeout
    for name in (name for name in dict.fromkeys(names) if name not in results):
        with collecting(errors, name):
            has_committed |= _prepare(health.load_healthy(context, name), options, steps, deadline)
    if has_committed and (options.strategy or strategy.of(context)) == "rebase":
        options = options.replace(message=None)  # A rebase keeps the commit that has it.
    if ready := [name for name in names if name not in results and name not in errors]:
        results |= land.land_each(context.reread(), ready, options)
    for name, result in results.items():
        agent = context.find_agent(name)
        if isinstance(result, Landed) and agent and _should_retire(agent, result, steps):
            results[name] = replace(result, retired=_retire(teams, agent, options))
    return {name: errors.get(name) or results[name] for name in names}


def _finished_before(context: Context, name: str, into: str | None) -> Landed | None:
    """The same command may have retired the agent, or have been killed while it did."""
    agent = context.find_agent(name)
    if agent and not (agent.operation and agent.operation.kind == "retire"):
        return None
    from agenthome.agents.archive import catalog

    last = next(lands.of_agent(context, name), None)
    archive = None if agent else catalog.latest(context, name, "retired")
    record = agent.record if agent else archive and archive.record
    if not (last and record and record.id == last.record.id) or lands.revert_of(context, last):
        return None
    work = agent.site.tip() if agent else archive and archive.tip
    has_more = work and not lands.is_on_branch(context, last.branch, work)
    if has_more or into not in (None, last.branch):
        return None
    tip = context.tip_of(last.branch)
    return Landed(record.name, last.branch, tip, tip, retired=agent is None)


def _prepare(agent: Agent, options: LandOptions, steps: Steps, deadline: float | None) -> bool:
    """Returns whether it has made a commit."""
    if steps.wait:
        from agenthome.landing import waiting

        waiting.for_delivery(agent, deadline, needs_signal=options.needs_signal)
    if steps.commit and options.moves_main:
        from agenthome.landing import uncommitted

        return uncommitted.commit(agent.context, agent.name, options.message)
    return False


def _should_retire(agent: Agent, result: Landed, steps: Steps) -> bool:
    """An agent that has changed nothing may have written a report, which a person must read."""
    if steps.keep:
        return False
    has_landed = bool(result.paths) or agent.record.landed
    return bool(steps.retire or agent.operation or (agent.record.retires_on_land and has_landed))


def _retire(teams: Teams, agent: Agent, options: LandOptions) -> bool:
    """The work has landed, so a failure here is only a warning."""
    from agenthome.agents import retire

    if not options.moves_main:
        return options.dry_run
    try:
        retire.retire(teams, [agent.name], force=False, dry_run=False)
    except AgenthomeError as error:
        later = f"Once that is settled, `agenthome land {agent.name} --retire` finishes the job"
        agent.context.warn(f"the work has landed, but {error.message}. {later}")
        return False
    return True
