"""Planning `team add`: from what was asked for to the new agents' records. Nothing is written."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from agenthome.agents.workspace import worktree
from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.guard.lease import rules
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.config.hosts import LOCAL
from agenthome.project.config.settings import check_model
from agenthome.project.context import Context
from agenthome.project.store import identity, records
from agenthome.project.store.records import MAX_AGENTS, Operation, Record
from agenthome.results.blueprints import Blueprint, Profile
from agenthome.sessions import models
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
    check_team_size(len(request.specs))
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


def check_team_size(count: int) -> None:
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
