"""From a host's name, or an agent's record, to the machine that commands run on."""

from contextlib import suppress

import msgspec

from agenthome.errors import AgenthomeError, InputError, did_you_mean
from agenthome.hosts.kinds import kubernetes
from agenthome.hosts.kinds.container import Container
from agenthome.hosts.kinds.machine import Machine, label_value
from agenthome.hosts.kinds.ssh import Ssh
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL, HostSettings
from agenthome.project.context import Context
from agenthome.project.store import jsonfile, locks
from agenthome.project.store.records import Placement
from agenthome.util import files
from agenthome.util.value import Value

_KINDS: dict[str, type[Machine]] = {
    "ssh": Ssh,
    "container": Container,
    "kubernetes": kubernetes.Kubernetes,
}


class _TeamName(Value):
    """The team's folder and label on every host. It is stored, since the repo may be moved."""

    name: str


def find(context: Context, name: str) -> Placement:
    """The host of this name in the settings."""
    known = context.settings.hosts
    if name not in known:
        hint = did_you_mean(
            name, [*known, LOCAL], f"Add [hosts.{name or 'NAME'}] to agenthome.toml."
        )
        raise InputError("unknown_host", f"there is no host named '{name}'", hint)
    trust.require(context, f"hosts.{name}")
    context.main_tip()  # An agent on a host needs a repo.
    return Placement(name, team_name(context) or "", known[name])


def settle(context: Context, host: Placement) -> Placement:
    """Fix the parts of an address that must not change once something has been made there."""
    if not (team := team_name(context)):
        with locks.repo(context, "naming the team"):
            team = team_name(context) or f"{label_value(context.root.name)}-{files.random_hex()}"
            jsonfile.save(context.store / "hosts.json", _TeamName(team))
    settings = host.settings
    if settings.kind == "kubernetes":
        settings = kubernetes.with_current_context(settings)
    return Placement(host.name, host.team or team, settings)


def team_name(context: Context) -> str | None:
    """None if the team has never used a host."""
    stored = jsonfile.load(context.store / "hosts.json", _TeamName, "Delete it, then try again.")
    return stored.name if stored else None


def machine_of(agent: Agent) -> Machine:
    assert agent.host
    host = agent.host.replace(settings=_current_settings(agent.context, agent.host))
    return machine(host, agent.name, agent.id)


def machine(host: Placement, agent: str = "check", agent_id: str | None = None) -> Machine:
    """With no agent, a machine for looking at the host."""
    return _KINDS[host.settings.kind](host, agent, agent_id or files.random_hex())


def _current_settings(context: Context, host: Placement) -> HostSettings:
    """Approved changes apply, such as a new address or more memory. No edit strands an agent."""
    stored = host.settings
    with suppress(AgenthomeError):
        current = context.settings.hosts.get(host.name)
        trust.require(context, f"hosts.{host.name}")
        if current and current.kind == stored.kind:
            return msgspec.structs.replace(
                current, engine=stored.engine, context=stored.context, namespace=stored.namespace
            )
    return stored
