"""Giving an agent on a host its role and the included files, at first and at each refresh."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from agenthome.agents import refresh as refreshing
from agenthome.agents.summary import describe
from agenthome.agents.workspace import health, included
from agenthome.hosts.far_side import prepare
from agenthome.hosts.link import supplies
from agenthome.hosts.link.call import Call
from agenthome.hosts.link.protocol import REPO, STORE, Attachment
from agenthome.project.agent import Agent
from agenthome.project.blueprints import lookup
from agenthome.project.config import settings
from agenthome.results.agents import AgentSummary
from agenthome.results.blueprints import Profile
from agenthome.util import files
from agenthome.util.value import Value

R = TypeVar("R")

NOT_INCLUDED = (".git", ".gitignore", settings.FILE, included.FILE)


class Supplied(Value):
    """What came with a call, for the agent's home and worktree."""

    profile: Profile | None
    """The paths of its files are relative to the agent's state folder."""
    included: tuple[str, ...]


def supply(agent: Agent, profile: Profile | None, function: Callable[..., R], *args: object) -> R:
    """Send the files, and call a function that takes a `Supplied` before its other arguments."""
    context, patterns = agent.context, included.patterns(agent.context)
    names = included.to_copy(agent) if patterns else []
    exceptions = "".join(f"\n!/{name}" for name in NOT_INCLUDED) if patterns else ""
    sent = [Attachment(f"{REPO}/{included.FILE}", files.as_bytes(patterns + exceptions))]
    for name in (name for name in names if name not in NOT_INCLUDED):
        source = context.root / name
        target = included.link_inside(context, source)
        link = os.path.relpath(target, source.parent) if target else None
        if link or source.is_file():
            sent.append(supplies.file(f"{REPO}/{name}", source, link))
    if profile:
        folder = Path(f"profile-{files.random_hex()}")
        for name, source in profile.files.items():
            path = f"{STORE}/state/{agent.id}/{folder}/{name}"
            sent.append(supplies.file(path, source, files.link_target(source)))
        profile = replace(profile, files={name: folder / name for name in profile.files})
    return Call(agent, sent).run(function, Supplied(profile, tuple(names)), *args)


def accept_there(agent: Agent, supplied: Supplied) -> None:
    prepare.remove_sent_files(agent.context, kept={*supplied.included, *NOT_INCLUDED})
    if supplied.profile:
        lookup.save_sent_profile(agent, supplied.profile)


def refresh(before: Agent, *, force: bool, dry_run: bool) -> AgentSummary:
    profile = lookup.profile_of(health.require_healthy(before))
    agent = refreshing.with_profile(before, profile)
    agent.site.check()
    steps = supply(agent, profile, _refresh_there, force, dry_run)
    if agent != before and not dry_run:
        agent.save()
    return describe(agent, steps)


def _refresh_there(agent: Agent, supplied: Supplied, force: bool, dry_run: bool) -> tuple[str, ...]:
    assert supplied.profile
    if not dry_run:
        accept_there(agent, supplied)
    profile = lookup.with_paths_on_host(agent, supplied.profile)
    return refreshing.refresh_here(agent, profile, force=force, dry_run=dry_run).steps
