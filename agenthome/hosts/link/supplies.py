"""What a host is sent: settings and refs with each call, and files when an agent needs them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from agenthome.errors import AgenthomeError, InputError
from agenthome.git import gitconfig, merged_work, refs, upstream
from agenthome.hosts.link import protocol
from agenthome.hosts.link.protocol import Attachment, HostRequest, RepoSetup
from agenthome.project import strategy, trust
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import SHARED
from agenthome.project.store import locks, records, secrets, submissions
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes import registry
from agenthome.util import files

_FOR_THE_LEAD = ("hosts", "land", "forge", "spares")


def file(path: str, source: Path, link: str | None = None) -> Attachment:
    if link:
        return Attachment(path, link=link)
    info = source.stat()
    return Attachment(path, b"", source, info.st_size, info.st_mode & 0o777, info.st_mtime_ns)


def from_store(context: Context, paths: Iterable[Path]) -> list[Attachment]:
    """Small files that go to the same place in the host's store."""
    return [
        Attachment(f"{protocol.STORE}/{path.relative_to(context.store)}", raw)
        for path in paths
        if (raw := files.read(path)) is not None
    ]


def add_to(request: HostRequest, agent: Agent) -> HostRequest:
    """Add all that a function needs, to do there what it would do here."""
    context = agent.context
    submitted = from_store(context, agent.state_folder.glob("submissions/*.json"))
    with suppress(InputError):  # The host keeps the settings that it has.
        request = request.replace(settings=_settings(context))
        request = request.replace(trusted=trust.review(context).trusted)
    with suppress(AgenthomeError):  # A step that needs them fails on the host for the same reason.
        request = request.replace(variables=_variables(agent))
    return request.replace(
        is_one_agents=bool(agent.host and not agent.host.settings.is_shared),
        lock=locks.is_agent_held(agent.name),
        refs=_refs(agent),
        remote_main=context.remote_main,
        attachments=(*request.attachments, *submitted, _target_branches(context)),
    )


def repo_setup(context: Context) -> RepoSetup:
    """Of the lead's git settings, only its name and its ignore rules travel."""
    config = context.git_config
    ignore_files = (gitconfig.ignore_file(config), context.common / "info/exclude")
    rules = (files.read(context.root / path) or b"" for path in ignore_files)
    identity = {"user.name": "agenthome", "user.email": "agenthome@agenthome.invalid"}
    return RepoSetup(
        config.get("extensions.objectformat", "sha1"),
        config.get("extensions.refstorage", "files"),
        {key: config.get(key, otherwise) for key, otherwise in identity.items()},
        os.fsdecode(b"\n".join(rules)),
    )


def _target_branches(context: Context) -> Attachment:
    """For the guard there, which has the records of only that host's agents."""
    names = {agent.record.lands_on for agent in context.agents()}
    lines = "".join(f"{name}\n" for name in sorted(filter(None, names)))
    path = records.LANDS_ON.format("_lead")  # No agent can have that name.
    return Attachment(f"{protocol.STORE}/{path}", files.as_bytes(lines))


def _settings(context: Context) -> str:
    import tomlkit

    own = {key: value for key, value in context.merged_settings.items() if key not in _FOR_THE_LEAD}
    places = {"homes_dir": f"../{protocol.HOMES}", "main_branch": context.main_branch}
    land = context.settings.land
    own["land"] = {"strategy": strategy.of(context)}  # Its default depends on our git config.
    if land.command:  # An agent's brief names these.
        own["land"] |= {"check": land.command, "prove": land.prove}
    return tomlkit.dumps(own | places)


def _variables(agent: Agent) -> dict[str, str]:
    """The runtime's variables and `pass_env`, except paths, which mean nothing on the host."""
    context = agent.context
    trust.require(context, "pass_env")
    patterns = [*registry.get(context, agent.record.runtime).env, *context.settings.pass_env]
    return {
        name: value
        for name, value in environment.selected(patterns).items()
        if name not in (secrets.GIT_TOKEN, "HOME") and not _is_path(value)
    }


def _is_path(value: str) -> bool:
    """A key in base64 can start with a slash too."""
    return value.startswith("/") and os.path.exists(value.split(os.pathsep)[0])


def _refs(agent: Agent) -> dict[str, str]:
    """Main, the agent's target branch, and the other commits that it may be told to use."""
    folders = (merged_work.SUBMITTED, merged_work.MERGED, SHARED)
    wanted = [f"{folder}{agent.id}/" for folder in folders]
    for branch in {agent.context.main_branch, agent.target_branch}:
        wanted.append(refs.HEADS + branch)
        if remote := upstream.find(agent.context.git_config, branch):
            submitted = (submission.branch for submission in submissions.of_agent(agent))
            wanted += map(remote.ref, (remote.branch, *submitted))
    found = refs.listing(agent.repo, *wanted)
    if agent.record.lands_on:  # If that branch is gone, main must stand in for it there too.
        found.setdefault(refs.HEADS + agent.record.lands_on, "")
    return found
