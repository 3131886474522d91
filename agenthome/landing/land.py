"""`land`: merge agents' work with main, check the result, then move main to it.

The merge is built without touching any checkout. Main changes in a single step at the end, so a
land needs no journal: if it is interrupted before then, main is unchanged.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

from agenthome.agents.workspace import health
from agenthome.errors import AgenthomeError, CheckError, InputError, disk_errors
from agenthome.git import runner
from agenthome.landing import finish, gates, merge_check, send_back
from agenthome.landing.batch import Lander
from agenthome.landing.candidate import Candidate, Options
from agenthome.landing.delivery import Delivery, read_delivery
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.project.reachable_teams import Teams
from agenthome.project.store import locks, submissions
from agenthome.results.landing import Batch, Landed, NotLanded

Outcomes = dict[str, Landed | AgenthomeError]


def land(context: Context, name: str, options: Options) -> Landed:
    permissions.require(context, Action.LAND)
    health.load_healthy(context, name)
    (outcome,) = land_each(context, [name], options).values()
    if isinstance(outcome, CheckError):
        outcome.aftermath = "Main is unchanged."
    if isinstance(outcome, AgenthomeError):
        raise outcome
    return outcome


def land_many(teams: Teams, names: Sequence[str], options: Options) -> Batch:
    if not names:
        raise InputError("usage", "no agent was named", "Name the agents to land.")
    context, *others = dict.fromkeys(map(teams.of, names))
    if any(other.has_repo for other in others) and context.has_repo:
        hint = "Land each repo's agents with a command of their own."
        raise InputError("several_repos", "these agents belong to several repos", hint)
    before = context.main_tip()
    outcomes = land_each(context, names, options)
    errors = {name: e for name, e in outcomes.items() if isinstance(e, AgenthomeError)}
    failed = tuple(_not_landed(context, name, error) for name, error in errors.items())
    landed = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Landed)}
    unchecked = [error for error in errors.values() if error.code == "no_check"]
    evidence = {name: outcome.evidence for name, outcome in landed.items() if outcome.paths}
    if unchecked and not evidence:  # That is about the project, and not about one agent's work.
        raise unchecked[0]
    return Batch(context.main_branch, before, context.main_tip(), tuple(landed), failed, evidence)


@runner.remembering()
def land_each(context: Context, names: Sequence[str], options: Options) -> Outcomes:
    """One agent's failure does not stop the others."""
    permissions.require(context, Action.LAND)
    names = list(dict.fromkeys(context.agent(name).name for name in names))
    gates.require_usable_settings(context, context.main_tip())
    with nullcontext() if options.dry_run else turn(context, names, "landing"):
        context = context.reread()  # The land that we waited for may have changed the settings.
        gates.require_usable_settings(context, context.main_tip())
        if not options.dry_run:
            merge_check.clean_up(context.agent(names[0]))
        if options.moves_main and submissions.are_used(context):
            context.warn(
                "this team uses pull requests, but land moves only the local main: "
                "unless you can push it, `agenthome pull` will find that it has diverged"
            )
        outcomes: Outcomes = {}
        while names:
            outcomes |= _land_once(context, names, options)
            # An agent whose branch carries a teammate's commits can land once the teammate has.
            has_moved = options.moves_main and any(isinstance(outcomes[n], Landed) for n in names)
            names = [name for name in names if has_moved and _is_stacked(outcomes[name])]
        return outcomes


@contextmanager
def turn(context: Context, names: Sequence[str], doing: str) -> Iterator[None]:
    """Hold the land lock, and these agents' locks."""
    timeout = locks.time_for_a_land(context)
    with ExitStack() as stack:
        stack.enter_context(locks.held(context, "land", " ".join([doing, *names])[:150], timeout))
        for name in names:
            stack.enter_context(locks.agent(context, name, doing))
        yield


def _land_once(context: Context, names: Sequence[str], options: Options) -> Outcomes:
    outcomes: Outcomes = {}
    passed = []
    for name in names:
        delivery = None
        try:
            with disk_errors():
                delivery = read_delivery(health.load_healthy(context, name))
                gates.check_delivery(context, delivery, dry_run=options.dry_run)
                passed.append(delivery)
        except AgenthomeError as error:
            outcomes[name] = _conclude(context, delivery, error, options) if delivery else error
    for delivery, result in Lander(context, options).land(passed) if passed else ():
        outcomes[delivery.agent.name] = _conclude(context, delivery, result, options)
    return {name: outcomes[name] for name in names}


def _conclude(
    context: Context, delivery: Delivery, result: Candidate | AgenthomeError, options: Options
) -> Landed | AgenthomeError:
    if isinstance(result, AgenthomeError):
        if options.moves_main:
            send_back.send_back(context, delivery, result)
        return result
    if options.moves_main:
        finish.after_land(context, result)
    after = result.result if options.moves_main else result.main
    name, branch = delivery.agent.name, context.main_branch
    return Landed(name, branch, result.main, after, result.paths, result.evidence)


def _not_landed(context: Context, name: str, error: AgenthomeError) -> NotLanded:
    log = error.details.get("log")
    reason, hint = context.masked(error.message), context.masked(error.hint)
    return NotLanded(name, reason, error.code, hint, log if isinstance(log, Path) else None)


def _is_stacked(outcome: Landed | AgenthomeError) -> bool:
    return isinstance(outcome, AgenthomeError) and outcome.code == "carries_others_work"
