"""Turning a `team add` request into draft records. Nothing is written here."""

import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from agenthome.agents.spec import Spec
from agenthome.agents.workspace import worktree
from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.guard.lease import load_from_main
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.store import identity, records
from agenthome.project.store.records import MAX_AGENTS, Operation, Record
from agenthome.results.project import Blueprint, Profile
from agenthome.sessions.runtimes import registry
from agenthome.util import files, path_patterns
from agenthome.util.value import Value


class Request(Value):
    specs: Sequence[Spec]
    blueprint: str | None = None
    home: str | None = None
    base: str | None = None
    branch: str | None = None
    reuse_branch: bool = False
    allow: Sequence[str] | None = None
    sandbox: bool = False
    host: str | None = None


class Draft(Value):
    spec: Spec
    agent: Agent
    profile: Profile


def drafts(context: Context, request: Request) -> list[Draft]:
    """Validate the request and draft its records. `add_checks` checks them against the team."""
    _check_request(context, request)
    base = _base_commit(context, request.base) if context.has_repo else None
    find_blueprint = cache(partial(lookup.find_and_check, context))
    host = context.sites.find(context, request.host)
    found = [_draft(context, request, spec, base, find_blueprint) for spec in request.specs]
    return [draft.replace(agent=draft.agent.replace(host=host)) for draft in found]


def base_branches(context: Context, request: Request) -> tuple[str, ...]:
    """The names of the branch that `--base` means, which the new agents may not push to."""
    if not request.base:
        return ()
    return refs.branch_names(context.place.checkout or context.repo, request.base)


def check_team_size(count: int) -> None:
    if count > MAX_AGENTS:
        hint = "Add fewer agents, or retire some first."
        raise InputError("too_many_agents", "a team holds 1,000 agents at most", hint)


def _check_request(context: Context, request: Request) -> None:
    check_team_size(len(request.specs))
    if not request.specs:
        raise InputError("usage", "no agent was named", "Name one, such as ana@developer.")
    seen = set()
    for spec in request.specs:
        if records.check_name(spec.name).lower() in seen:
            hint = "Give each agent a different name. Upper and lower case count as the same."
            raise InputError("usage", f"'{spec.name}' is named twice", hint)
        seen.add(spec.name.lower())
    if len(request.specs) > 1 and (request.home is not None or request.branch):
        raise InputError("usage", "--home and --branch are for one agent", "Add them one by one.")
    if request.home is not None and request.host not in (None, LOCAL):
        raise InputError("usage", "--home is for an agent on this machine", "Leave it out.")
    if not context.has_repo and (request.base or request.branch or request.allow):
        hint = "Run this inside a git repo, or add --repo DIR."
        raise InputError("not_a_repo", "--base, --branch and --allow need a git repo", hint)


def _base_commit(context: Context, given: str | None) -> str:
    main = context.main_tip()
    # If the lease cannot be read, fail before anything is created.
    load_from_main.read(context.repo, main, context.main_branch)
    if given is None:
        return main
    if commit := refs.resolve_user_input(context.place.checkout or context.repo, given):
        return commit
    hint = "Check --base."
    if any(agent.record.host for agent in context.agents()):
        hint += " If an agent made it on a host, `agenthome diff NAME` fetches it."
    raise InputError("unknown_base", f"'{given}' is not a commit in this repo", hint)


def _draft(
    context: Context,
    request: Request,
    spec: Spec,
    base: str | None,
    find_blueprint: Callable[[str], Blueprint],
) -> Draft:
    existing = context.find_agent(spec.name)
    reference = spec.blueprint or request.blueprint
    if reference is None:
        has_same_profile = existing is not None and existing.record.profile == spec.profile
        reference = existing.record.blueprint if existing and has_same_profile else lookup.DEFAULT
        if spec.profile not in find_blueprint(reference).profiles:
            reference = str(lookup.subagent_folder(context, spec.profile) or reference)
    blueprint = find_blueprint(reference)
    profile = lookup.profile(context, blueprint, spec.profile)
    runtime = spec.runtime or profile.runtime or context.settings.runtime
    registry.require_usable(context, runtime)
    is_folder = blueprint.path == locate.real_path(reference, context.place.start)
    if request.home is None:
        home = context.homes / spec.name
    else:
        home = locate.real_path(request.home, context.place.start)
    record = Record(
        id=files.random_hex(),
        name=spec.name,
        profile=profile.id,
        blueprint=str(blueprint.path) if is_folder else reference,
        tracks_main=profile.tracks_main,
        runtime=runtime,
        home=_checked_home(context, home),
        root=context.root,
        slot=worktree.new_slot() if base else None,
        branch=_branch_name(context, request.branch, spec.name) if base else None,
        base=base,
        main_branch=context.main_branch if base else None,
        sandbox=request.sandbox or profile.sandbox,
        profile_allow=profile.allowed_write,
        allow=None if request.allow is None else path_patterns.clean(request.allow, "--allow"),
        operation=Operation("add"),
    )
    return Draft(spec, Agent(context, record), profile)


def _branch_name(context: Context, given: str | None, name: str) -> str:
    branch = context.settings.branch_prefix + name if given is None else given
    if (branch != name or name == "HEAD") and not refs.is_branch_name(context.repo, branch):
        hint = "Check --branch, or `branch_prefix` in agenthome.toml."
        raise InputError("invalid_branch", f"git does not allow a branch named '{branch}'", hint)
    return branch


def _checked_home(context: Context, home: Path) -> Path:
    in_git_dir = context.main_checkout and home.is_relative_to(context.common)
    blocker = next((p for p in home.parents if os.path.lexists(p) and not p.is_dir()), None)
    for is_invalid, reason in (
        (any(c < " " for c in f"{home}{context.store}"), "has a control character"),
        (context.root.is_relative_to(home), "would hold the project itself"),
        (
            in_git_dir or home.is_relative_to(context.store),
            "would be among git's or agenthome's files",
        ),
        (identity.enclosing_home(home.parent), "would be inside another agent's home"),
        (blocker, f"would be below {blocker}, which is not a folder"),
    ):
        if is_invalid:
            hint = "Choose another place with --home, or `homes_dir` in agenthome.toml."
            raise InputError("invalid_home", f"the home {home} {reason}", hint)
    return home
