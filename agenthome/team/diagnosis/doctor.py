"""`doctor`: report each problem with its remedy, and fix those that are safe to fix."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from agenthome.agents.adoption import adopt
from agenthome.agents.archive import catalog
from agenthome.agents.checkpoints import rebuild
from agenthome.agents.workspace import (
    health,
    home,
    home_files,
    included,
    move_checkout,
    moved_repo,
    setup,
    setup_warnings,
    spares,
    worktree,
)
from agenthome.errors import AgenthomeError, InputError, RefusedError, disk_errors
from agenthome.git import gitconfig, layout, refs
from agenthome.guard import install, interpreter, probe
from agenthome.guard.generated_files import MERGE_CHECK_SLOT, SLOT_PREFIX
from agenthome.hosts import leftovers
from agenthome.landing.evidence import red_main
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import events, identity, journal, locks, records, task_store
from agenthome.project.store.events import EventKind
from agenthome.results.project import Diagnosis, Problem
from agenthome.tasks import brief
from agenthome.team.diagnosis import runtime_problems, unfinished_moves
from agenthome.util import files, parallel, trash

_AGENTHOME_HOOKS = "/agenthome/guard/hooks"


def diagnose(contexts: list[Context], *, fix: bool) -> Diagnosis:
    problems: list[Problem] = []
    fixed: list[Problem] = []
    for context in contexts:
        before = _fix_all(context) if fix else ()
        remaining = _problems(context)
        problems += remaining
        after = (*remaining, *_outdated_guards(context)) if before else ()
        for problem in (problem for problem in before if problem not in after):
            fixed.append(problem)
            agent = context.find_agent(problem.agent) if problem.agent else None
            events.append(context, EventKind.REPAIRED, problem.message, agent)
    notes = tuple(note for context in contexts for note in _notes(context))
    return Diagnosis(tuple(problems), tuple(fixed), notes)


def _fix_all(context: Context) -> tuple[Problem, ...]:
    """Repair what can be repaired. Returns every problem that was found before the repairs."""
    before = (*unfinished_moves.fix_main(context), *_problems(context), *_outdated_guards(context))
    for name in {problem.agent for problem in before if problem.fixable and problem.agent}:
        if not locks.is_agent_in_use(context, name):
            _fix(context, name)
    unfinished_moves.fix_reverts(context)
    trash.empty(context.store, wait=True)
    return before


def _problems(context: Context) -> tuple[Problem, ...]:
    moves = unfinished_moves.of_main(context)
    agents, unreadable = context.scan_agents()
    has_python = all(agent.host for agent in agents) or interpreter.hook_python_works(context.store)
    context.sites.poll(agents)
    per_agent = parallel.each(lambda agent: _lasting_problems(agent, has_python), agents)
    return (
        *moves,
        *unfinished_moves.of_reverts(context),
        *(_record_problem(context, name, error) for name, error in unreadable.items()),
        *(problem for problems in per_agent for problem in problems),
        *_copied_homes(context, agents),
        *(_stray_worktrees(context) if context.has_repo and not unreadable else ()),
        *(_tokens_in_urls(context) if context.has_repo else ()),
        *leftovers.find(context),
        *(
            Problem(None, error.code, error.message, error.hint)
            for error in red_main.now_red(context)
        ),
        *runtime_problems.in_use(context),
    )


def _record_problem(context: Context, name: str, error: InputError) -> Problem:
    if error.code != "damaged_record":
        return Problem(name, error.code, error.message, error.hint)
    with suppress(InputError):
        if records.last_good(context.store, name):
            return health.fixable_problem(name, error.code, error.message)
    remedy = "There is no backup of this record. Fix it by hand, or delete it and keep the home."
    return Problem(name, error.code, error.message, remedy)


def _lasting_problems(agent: Agent, has_python: bool) -> list[Problem]:
    """An agent that another command is building or taking apart has no problem yet."""
    if journal.is_running(agent):
        return []
    try:
        found = list(_agent_problems(agent, has_python))
    except (AgenthomeError, OSError):
        if _is_changing(agent):
            return []
        raise
    return [] if found and _is_changing(agent) else found


def _is_changing(agent: Agent) -> bool:
    """The record is read last: an operation that has just ended has changed that."""
    return journal.is_running(agent) or agent.context.find_agent(agent.name) != agent


def _agent_problems(agent: Agent, has_python: bool) -> Iterator[Problem]:
    name = agent.name
    health_problems = health.problems(agent)
    yield from health_problems
    if health.serious_problems(health_problems):
        return
    if agent.host:
        yield from _problems_on_host(agent)
        return
    if not has_python:
        message = f"the Python that {name}'s hooks use is gone, or no longer has agenthome"
        yield health.fixable_problem(name, "python_missing", message)
    if agent.has_worktree:
        yield from _worktree_problems(agent)


def _worktree_problems(agent: Agent) -> Iterator[Problem]:
    name, checkout = agent.name, agent.checkout
    try:
        worktree.require_git_acts_here(agent)
    except RefusedError as error:
        yield Problem(name, error.code, error.message, error.hint)
        return
    yield from unfinished_moves.of_agent(agent)
    off_branch = health.off_branch_problem(agent)
    if off_branch and not health.is_only_visiting(agent):
        yield off_branch
    if not refs.tip(agent.repo, checkout.branch):
        logs = checkout.git_dir / "logs"
        remedy = f"Find its last commit in {logs}, and recreate the branch there with `git branch`."
        yield Problem(name, "branch_missing", f"the branch '{checkout.branch}' is gone", remedy)
    if not (checkout.git_dir / "locked").exists():
        message = f"{name}'s worktree is not locked against removal"
        yield health.fixable_problem(name, "unlocked", message)
    if not (install.is_from_another_release(agent) or _is_guarded(agent)):  # That is a note.
        message = f"{name}'s git hooks, git wrapper or settings are damaged or not in force"
        yield health.fixable_problem(name, "guard_missing", message)
    yield from _hooks_path_problems(agent)


def _problems_on_host(agent: Agent) -> list[Problem]:
    """A stopped container is not started for this."""
    from agenthome.hosts import mirror

    known = mirror.load(agent)
    if known.is_stopped and not known.problem:
        return []
    try:
        found = _problems_there(agent)
    except AgenthomeError as error:
        return [Problem(agent.name, error.code, f"{agent.name}: {error.message}", error.hint)]
    return [replace(item, message=f"on {agent.record.host_name}, {item.message}") for item in found]


@at_site
def _problems_there(agent: Agent) -> list[Problem]:
    return list(_agent_problems(agent, interpreter.hook_python_works(agent.store)))


@at_site
def _fix_there(agent: Agent) -> None:
    _fix(agent.context, agent.name)


def _is_guarded(agent: Agent) -> bool:
    try:
        is_on = not agent.context.settings.guard or probe.is_on(agent)
    except AgenthomeError:
        return False
    return is_on and install.is_intact(agent)


def _outdated_guards(context: Context) -> Iterator[Problem]:
    for agent in context.agents():
        is_ready = agent.has_worktree and not agent.operation
        if is_ready and install.is_from_another_release(agent):
            message = f"{agent.name} has another release's hooks"
            yield health.fixable_problem(agent.name, "guard_outdated", message)


def _hooks_path_problems(agent: Agent) -> Iterator[Problem]:
    paths = [value for key, value in gitconfig.entries(agent.worktree) if key == "core.hookspath"]
    user_paths = [path for path in paths if not path.endswith(_AGENTHOME_HOOKS)]
    for path in user_paths[-1:]:  # Git uses the last value.
        if not path.startswith(("/", "~")) and not (agent.worktree / path).is_dir():
            message = f"core.hooksPath is '{path}', which is not in {agent.name}'s worktree"
            remedy = (
                "The main checkout's hooks run instead, if it has that folder. "
                "Create the folder in the worktree and add that step to the `setup` hook, "
                "or make the path absolute."
            )
            yield Problem(agent.name, "hooks_path", message, remedy)


def _copied_homes(context: Context, team: list[Agent]) -> Iterator[Problem]:
    by_id = {agent.id: agent for agent in team}
    parents = {context.homes, *(agent.home.parent for agent in team)}
    nearby = {path for parent in parents for path in parent.glob("*") if not path.is_symlink()}
    for folder in sorted(nearby.union(filter(None, [context.place.home]))):
        owner = identity.read(folder)
        agent = by_id.get(owner.id) if owner else None
        if agent and folder != agent.home and home.belongs_to_agent(agent):
            remedy = (
                "Do not run git in the copy: it shares the real worktree's index. "
                "Delete the copy when you no longer need it."
            )
            message = f"{folder} is a copy of {agent.name}'s home"
            yield Problem(agent.name, "home_copied", message, remedy)


def _stray_worktrees(context: Context) -> Iterator[Problem]:
    """The records are read last, since a worktree is made after its record."""
    worktrees = layout.linked_worktrees(context.common)
    known = {*spares.slots(context), MERGE_CHECK_SLOT}
    for agent in context.agents():
        known |= {str(agent.record.slot), str(agent.operation and agent.operation.old_slot)}
    for git_dir, folder in worktrees.items():
        if git_dir.name.startswith(SLOT_PREFIX) and git_dir.name not in known and git_dir.exists():
            remedy = "Take what you need from it, then run `git worktree remove -ff` on it."
            yield Problem(None, "stray_worktree", f"{folder} belongs to no agent", remedy)


def _tokens_in_urls(context: Context) -> Iterator[Problem]:
    for key, value in gitconfig.entries(context.common):
        is_url = key.startswith("remote.") and key.endswith("url")
        match = re.match(r"(?:url\.)?https?://([^/]+)@", value if is_url else key)
        # Without a password, a short value before the @ is a user name and a long one is a token.
        if match and (":" in match[1] or len(match[1]) >= 20):
            where = key if is_url else "a url.*.insteadOf setting"
            remedy = "Rotate the token, remove it from the URL, and use `agenthome secret set`."
            message = f"{where} holds a token, which every agent can read"
            yield Problem(None, "token_in_url", message, remedy)


def _notes(context: Context) -> Iterator[Problem]:
    settled = [a for a in context.agents() if not journal.is_running(a)]
    team = [agent for agent in settled if not agent.host]
    yield from setup_warnings.homes_inside(context, team)
    yield from setup_warnings.missing_siblings(context, [agent.worktree for agent in team])
    yield from setup_warnings.uncommitted_lease(context) if team else ()
    yield from setup_warnings.main_out_of_date(context)
    yield from setup_warnings.other_targets(context, settled)
    yield from _outdated_guards(context)
    yield from runtime_problems.by_default(context)
    for path in trash.stuck(context.store):
        yield Problem(None, "trash_stuck", trash.stuck_message(path), trash.STUCK_HINT)
    for error in catalog.scan(context)[1]:
        yield Problem(None, "damaged_archive", error.message, error.hint)
    for agent in team:
        for warning in included.shared_dependencies(agent.worktree):
            remedy = "Remove the link, and install the dependencies in the `setup` hook."
            yield Problem(agent.name, "shared_dependencies", f"{agent.name}'s {warning}", remedy)
        may_run_setup = locks.is_agent_in_use(context, agent.name)
        if not (may_run_setup or health.problems(agent)) and setup.is_stale(agent):
            message = f"setup has not succeeded on {agent.name}'s current setup_inputs"
            yield Problem(agent.name, "setup_stale", message, f"Run `agenthome sync {agent.name}`.")


def _finish_adoption(agent: Agent) -> None:
    try:
        adopt.finish(agent.context, agent.name)
    except AgenthomeError as error:
        agent.warn(error.with_hint)


def _rebuild(agent: Agent) -> Agent:
    """Returns the agent as it is stored afterwards."""
    try:
        with disk_errors():
            rebuilt = rebuild.rebuild(agent)
            if not (rebuilt.home / task_store.TASK_FILE).exists():
                rebuilt = brief.follow_task(rebuilt)
            setup.after_rebuild(rebuilt)
    except AgenthomeError as error:
        agent.warn(error.with_hint)
    return agent.context.agent(agent.name)


def _fix(context: Context, name: str) -> None:
    with locks.agent(context, name, "fixing"):
        try:
            agent = context.find_agent(name)
        except InputError:
            record = records.last_good(context.store, name)
            agent = Agent(context, record).save() if record else None
        if agent and journal.is_in(agent, "adopt") and not moved_repo.after_move(agent):
            _finish_adoption(agent)
            return
        if agent is None or (agent.operation and not moved_repo.after_move(agent)):
            return
        repaired = moved_repo.repair(agent)
        if repaired.host:
            with suppress(AgenthomeError):  # The problem is then still reported.
                home.create(repaired)
                _fix_there(repaired)
            return
        if health.needs_rebuild(repaired):
            agent = repaired = _rebuild(repaired)
        if not home.belongs_to_agent(repaired):
            return
        interpreter.record_python(context.store)
        home.create(repaired)
        home.link_main(repaired)
        if worktree.belongs_to_slot(context, repaired.record.slot, repaired.worktree):
            git_dir = repaired.checkout.git_dir
            if git_dir.is_dir():
                files.write(git_dir / "locked", worktree.LOCK_REASON)
                worktree.install_guard(repaired)
                move_checkout.recover_agent(repaired)
        if repaired != agent:
            try:
                home_files.rewrite(repaired).save()
            except AgenthomeError as error:
                context.warn(f"its instructions still name the old paths: {error}", name)
