"""Planning `team add`: from what was asked for to the new agents' records. Nothing is written."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from agenthome.agents import target
from agenthome.agents.archive import catalog
from agenthome.agents.workspace import worktree
from agenthome.errors import InputError, RefusedError
from agenthome.git import refs, upstream
from agenthome.guard.lease import rules
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.config.hosts import LOCAL
from agenthome.project.config.settings import check_model
from agenthome.project.context import Context
from agenthome.project.store import identity, journal, records
from agenthome.project.store.records import MAX_AGENTS, Operation, Record
from agenthome.results.blueprints import Blueprint, Profile
from agenthome.sessions import models
from agenthome.sessions.process import ports, project_hooks
from agenthome.sessions.runtimes import registry
from agenthome.util import files, path_patterns
from agenthome.util.value import Value

DEFAULT_PROFILE = "developer"

_PROFILE = r"(?:([^=]+)/)?([^@=/]+)"
_RUNTIME = r"[^@=]+"


class AgentSpec(Value):
    """`NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`."""

    name: str
    profile: str = DEFAULT_PROFILE
    blueprint: str | None = None
    runtime: str | None = None


class AddRequest(Value):
    specs: Sequence[AgentSpec]
    blueprint: str | None = None
    home: str | None = None
    base: str | None = None
    branch: str | None = None
    reuse_branch: bool = False
    allow: Sequence[str] | None = None
    sandbox: bool = False
    host: str | None = None
    model: str | None = None
    retires_on_land: bool = False


class PlannedAgent(Value):
    spec: AgentSpec
    agent: Agent
    profile: Profile


def parse_spec(text: str) -> AgentSpec:
    match = re.fullmatch(rf"([^@=]*)(?:@{_PROFILE})?(?:=({_RUNTIME}))?", text)
    if match is None:
        hint = "Write NAME[@[BLUEPRINT/]PROFILE][=RUNTIME], such as ana@developer=codex."
        raise InputError("invalid_spec", f"cannot read '{text}'", hint)
    name, blueprint, profile, runtime = match.groups()
    return AgentSpec(records.check_name(name), profile or DEFAULT_PROFILE, blueprint, runtime)


def spec_from_parts(name: str, profile: str, runtime: str | None) -> AgentSpec:
    """`profile` is whatever may follow the `@` of a spec, such as `team/reviewer`."""
    records.check_name(name)
    match = re.fullmatch(rf"{_PROFILE}(?:=({_RUNTIME}))?", str(profile))
    if match is None or (runtime and (match[3] or not re.fullmatch(_RUNTIME, runtime))):
        message = f"cannot read the profile '{profile}' with the runtime '{runtime or ''}'"
        raise InputError("invalid_spec", message, "Give names such as developer and codex.")
    return AgentSpec(name, match[2], match[1], runtime or match[3])


def roster_specs(blueprint: Blueprint) -> list[AgentSpec]:
    """An agent is named after its profile, and numbered if there are several."""
    specs = [
        AgentSpec(profile if count == 1 else f"{profile}-{number}", profile)
        for profile, count in blueprint.roster.items()
        for number in range(1, count + 1)
    ]
    if not specs:
        hint = "Add a roster to it, or add agents by name with `agenthome team add`."
        raise InputError("empty_roster", f"the blueprint '{blueprint.name}' has no roster", hint)
    return specs


def plan_agents(context: Context, request: AddRequest) -> list[PlannedAgent]:
    """Check the request by itself, and say what each agent would be in an empty team."""
    _check_request(context, request)
    base = _base_commit(context, request.base) if context.has_repo else None
    find_blueprint = cache(partial(lookup.find_and_check, context))
    host = context.sites.find(context, request.host)
    planned = []
    for spec in request.specs:
        reference = spec.blueprint or request.blueprint
        if reference is None:
            reference = _default_blueprint(context, spec, find_blueprint)
        blueprint = find_blueprint(reference)
        is_folder = blueprint.path == locate.real_path(reference, context.place.start)
        profile = lookup.profile(context, blueprint, spec.profile)
        runtime = spec.runtime or profile.runtime or _default_runtime(context, request)
        registry.require_usable(context, runtime)
        record = Record(
            id=files.random_hex(),
            name=spec.name,
            profile=profile.id,
            blueprint=str(blueprint.path) if is_folder else reference,
            tracks_main=profile.tracks_main,
            runtime=runtime,
            home=_home(context, request.home, spec.name),
            root=context.root,
            slot=worktree.new_slot() if base else None,
            branch=_branch_name(context, request.branch, spec.name) if base else None,
            base=base,
            main_branch=context.main_branch if base else None,
            sandbox=request.sandbox or profile.sandbox,
            profile_allow=profile.allowed_write,
            allow=None if request.allow is None else path_patterns.clean(request.allow, "--allow"),
            operation=Operation("add"),
            host=host,
            model=request.model,
            profile_model=models.of_profile(profile, runtime),
            retires_on_land=request.retires_on_land,
        )
        planned.append(PlannedAgent(spec, Agent(context, record), profile))
    return planned


def _default_runtime(context: Context, request: AddRequest) -> str:
    """`new` starts its agent at once, so it goes by what is installed. A host has its own."""
    is_here = request.host in (None, LOCAL)
    if request.retires_on_land and is_here and "runtime" not in context.merged_settings:
        return registry.installed(context)
    return context.settings.runtime


def _check_request(context: Context, request: AddRequest) -> None:
    _check_team_size(len(request.specs))
    if not request.specs:
        raise InputError("usage", "no agent was named", "Name one, such as ana@developer.")
    seen = set()
    for spec in request.specs:
        if records.check_name(spec.name).lower() in seen:
            hint = "Give each agent a different name. Upper and lower case count as the same."
            raise InputError("usage", f"'{spec.name}' is named twice", hint)
        seen.add(spec.name.lower())
    check_model(request.model, "--model")
    if len(request.specs) > 1 and (request.home is not None or request.branch):
        raise InputError("usage", "--home and --branch are for one agent", "Add them one by one.")
    if request.home is not None and request.host not in (None, LOCAL):
        raise InputError("usage", "--home is for an agent on this machine", "Leave it out.")
    if not context.has_repo and (request.base or request.branch or request.allow):
        hint = "Run this inside a git repo, or add --repo DIR."
        raise InputError("not_a_repo", "--base, --branch and --allow need a git repo", hint)


def _check_team_size(count: int) -> None:
    if count > MAX_AGENTS:
        hint = "Add fewer agents, or retire some first."
        raise InputError("too_many_agents", "a team holds 1,000 agents at most", hint)


def _base_commit(context: Context, given: str | None) -> str:
    main = context.main_tip()
    # If the lease cannot be read, fail before anything is created.
    rules.read(context.repo, main, context.main_branch)
    if given is None:
        return main
    if commit := refs.resolve_user_input(context.place.checkout or context.repo, given):
        return commit
    hint = "Check --base."
    if not all(agent.has_worktree_here for agent in context.agents()):
        hint += " If an agent made it on a host, `agenthome diff NAME` fetches it."
    raise InputError("unknown_base", f"'{given}' is not a commit in this repo", hint)


def _default_blueprint(context: Context, spec: AgentSpec, find: Callable[[str], Blueprint]) -> str:
    """An existing agent keeps its own. A profile that the blueprint lacks may be a subagent."""
    reference, existing = lookup.DEFAULT, context.find_agent(spec.name)
    if existing and existing.record.profile == spec.profile:
        reference = existing.record.blueprint
    if spec.profile in find(reference).profiles:
        return reference
    return str(lookup.subagent_folder(context, spec.profile) or reference)


def _branch_name(context: Context, given: str | None, name: str) -> str:
    branch = context.settings.branch_prefix + name if given is None else given
    if (branch != name or name == "HEAD") and not refs.is_branch_name(context.repo, branch):
        hint = "Check --branch, or `branch_prefix` in agenthome.toml."
        raise InputError("invalid_branch", f"git does not allow a branch named '{branch}'", hint)
    return branch


def _home(context: Context, given: str | None, name: str) -> Path:
    home = context.homes / name if given is None else locate.real_path(given, context.place.start)
    in_git_dir = context.main_checkout and home.is_relative_to(context.common)
    in_store = home.is_relative_to(context.store)
    blocker = next((p for p in home.parents if os.path.lexists(p) and not p.is_dir()), None)
    for is_invalid, reason in (
        (any(c < " " for c in f"{home}{context.store}"), "has a control character"),
        (context.root.is_relative_to(home), "would hold the project itself"),
        (in_git_dir or in_store, "would be among git's or agenthome's files"),
        (identity.enclosing_home(home.parent), "would be inside another agent's home"),
        (blocker, f"would be below {blocker}, which is not a folder"),
    ):
        if is_invalid:
            hint = "Choose another place with --home, or `homes_dir` in agenthome.toml."
            raise InputError("invalid_home", f"the home {home} {reason}", hint)
    return home


def fit_into_team(
    context: Context, request: AddRequest, planned: list[PlannedAgent]
) -> list[Agent]:
    """For each planned agent, the one that exists already, or a new one with its branch and ports.

    Except in a dry run, the caller holds the repo lock.
    """
    team, agents = context.agents(), []
    tips = refs.branches(context.repo) if context.has_repo else {}
    for new in planned:
        if existing := context.find_agent(new.agent.name):
            _require_same_settings(existing, new, request)
            agents.append(existing)
            continue
        require_free_home_and_branch(new.agent, team)
        agent = _with_branch(new.agent, request, tips) if new.agent.has_worktree else new.agent
        if request.base and not agent.is_isolated:
            _refuse_confined_code(agent, team, tips)
        if agent.has_worktree and (request.base or agent.record.reused_branch):
            agent = agent.replace(ran_confined=_takes_over_confined_work(agent, team, tips))
        if request.base:
            agent = agent.replace(lands_on=target.for_base(agent, request.base, team))
        _warn_of_overlap(agent, team)
        agent = agent.replace(port=ports.allocate(context.store, team))
        team.append(agent)
        agents.append(agent)
    return agents


def require_free_home_and_branch(agent: Agent, team: list[Agent]) -> None:
    _check_team_size(len(team) + 1)
    home, branch = f"{agent.home}/", agent.record.branch
    for other in team:
        if home.startswith(f"{other.home}/") or str(other.home).startswith(home):
            message = f"{agent.home} overlaps {other.name}'s home"
            raise RefusedError("home_exists", message, "Choose another place with --home.")
        if branch and other.record.branch and branch_names_conflict(branch, other.record.branch):
            message = f"the branch '{other.record.branch}' is {other.name}'s"
            raise RefusedError("branch_exists", message, "Choose another with --branch.")
    if os.path.lexists(agent.home) and not files.holds_only_folders(agent.home):
        hint = "Move it away. For a new agent, you can also choose another name or --home."
        raise RefusedError("home_exists", f"{agent.home} already exists", hint)


def _require_same_settings(existing: Agent, planned: PlannedAgent, request: AddRequest) -> None:
    old, new = existing.record, planned.agent.record
    for what, was_given, has, wanted in (
        ("name", True, old.name, new.name),
        ("profile", True, old.profile, new.profile),
        ("blueprint", True, old.blueprint, new.blueprint),
        ("runtime", planned.spec.runtime, old.runtime, new.runtime),
        ("model", request.model, old.model, new.model),
        ("home", request.home, old.home, new.home),
        ("branch", request.branch, old.branch, new.branch),
        ("allowed paths", request.allow is not None, old.allow, new.allow),
        ("sandbox", request.sandbox, old.sandbox, new.sandbox),
        ("host", request.host, old.host_name, new.host_name),
    ):
        if was_given and has != wanted:
            message = f"{old.name} already exists with {what} {_shown(has)}, not {_shown(wanted)}"
            hint = f"Pick another name, or first run `agenthome team retire {old.name}`."
            if existing.operation:
                hint = journal.unfinished_error(existing).hint
            raise RefusedError("agent_exists", message, hint)
    journal.refuse_if_other_operation(existing, "add")


def _shown(setting: object) -> str:
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return f"[{', '.join(setting)}]" if isinstance(setting, tuple) else f"'{setting or 'none'}'"


def _with_branch(agent: Agent, request: AddRequest, tips: dict[str, str]) -> Agent:
    """Decide whether the agent's branch is a new one, and where it starts."""
    context, branch = agent.context, agent.checkout.branch
    if branch.lower() == context.main_branch.lower():
        message = f"'{branch}' is the main branch, which no agent may have"
        raise RefusedError("branch_exists", message, "Pick another name, or use --branch.")
    if branch in tips and request.reuse_branch:
        worktree.require_not_checked_out(context, branch)
        return agent.replace(base=tips[branch], reused_branch=True)
    if branch in tips:
        message = f"the branch '{branch}' already exists"
        raise RefusedError("branch_exists", message, _ways_to_use_branch(agent))
    if conflicting := next((name for name in tips if branch_names_conflict(branch, name)), None):
        message = f"the branch '{branch}' conflicts with the existing branch '{conflicting}'"
        raise RefusedError("branch_exists", message, "Choose another with --branch.")
    agent = agent.replace(operation=Operation("add", new_branch=True))
    if request.reuse_branch and (remote := upstream.find(context.git_config, context.main_branch)):
        if tip := remote.fetched_tip(agent.repo, branch):
            return agent.replace(base=tip, reused_branch=True)
        agent.note(
            f"'{branch}' is a new branch. If {remote.remote} has one of that name, retire the "
            f"agent, run `git fetch {remote.remote} {branch}:{branch}`, and add it again"
        )
    return agent


def _ways_to_use_branch(agent: Agent) -> str:
    context, branch = agent.context, agent.checkout.branch
    hint = "Add --reuse-branch to continue on it, or choose another with --branch."
    linked = [path for path in worktree.checkouts_of(context, branch) if path != context.root]
    if linked:
        path = shlex.quote(str(linked[0]))
        return f"Choose another with --branch, or run `agenthome team adopt {path}`."
    if records.has_archive(context.store, agent.name):
        return f"{hint} `agenthome team restore {agent.name}` brings back the retired agent."
    return hint


def branch_names_conflict(one: str, other: str) -> bool:
    """Branches are stored as files, so `a` conflicts with `a/b`, and on some disks with `A`."""
    one, other = f"{one.lower()}/", f"{other.lower()}/"
    return one.startswith(other) or other.startswith(one)


def _refuse_confined_code(agent: Agent, team: list[Agent], tips: dict[str, str]) -> None:
    """Refuse if `setup` would run a confined teammate's unlanded code with the lead's rights."""
    context = agent.context
    runs_code = project_hooks.command(context, "setup") or worktree.has_post_checkout_hook(context)
    for other in (other for other in team if runs_code and other.is_isolated):
        if _starts_on_work_of(agent, other.record, tips):
            option = f"--host {other.host.name}" if other.host else "--sandbox"
            message = f"setting up from --base would run {other.name}'s unlanded code unconfined"
            raise RefusedError("confined_code", message, f"Add {option}, or land that work first.")


def _takes_over_confined_work(agent: Agent, team: list[Agent], tips: dict[str, str]) -> bool:
    """Its `setup` and its checks must then run in a sandbox too."""
    retired = (archive.record for archive in catalog.scan(agent.context)[0])
    authors = (*(other.record for other in team), *retired)
    return any(a.ran_confined and _starts_on_work_of(agent, a, tips) for a in authors)


def _starts_on_work_of(agent: Agent, author: Record, tips: dict[str, str]) -> bool:
    """Whether the agent's first commit has work of that author's which has not landed."""
    tip, start = tips.get(author.branch or ""), tips.get(agent.checkout.branch, agent.checkout.base)
    shared = refs.merge_base(agent.repo, start, tip) if tip else None
    earlier = (agent.context.main_tip(), str(author.base))
    return bool(shared and not any(refs.is_ancestor(agent.repo, shared, e) for e in earlier))


def _warn_of_overlap(agent: Agent, team: list[Agent]) -> None:
    for mine in agent.record.allow or ():
        for other in team:
            for theirs in other.record.allow or ():
                if path_patterns.overlap(mine, theirs):
                    agent.warn(f"'{mine}' overlaps '{theirs}', which {other.name} holds")
