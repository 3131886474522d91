"""From a host's name, or an agent's record, to the machine that commands run on."""

from contextlib import suppress
from importlib import import_module

import msgspec

from agenthome.errors import AgenthomeError, InputError, did_you_mean
from agenthome.hosts.kinds.machine import Machine, label_value
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.records import Placement
from agenthome.project.store.stored import Stored
from agenthome.util import files

# The team's folder and label on every host. It is stored, since the repo may be moved.
_TEAM_NAME = Stored("hosts.json", str, field="name")


def team_name(context: Context) -> str:
    """Empty if the team has never used a host."""
    return _TEAM_NAME.load(context.store) or ""


def find(context: Context, name: str) -> Placement:
    """The host of this name in the settings."""
    known = context.settings.hosts
    if name not in known:
        add_it = f"Add [hosts.{name or 'NAME'}] to agenthome.toml."
        hint = did_you_mean(name, [*known, LOCAL], add_it)
        raise InputError("unknown_host", f"there is no host named '{name}'", hint)
    trust.require(context, f"hosts.{name}")
    context.main_tip()  # An agent on a host needs a repo.
    return Placement(name, team_name(context), known[name])


def new_machine(context: Context, host: Placement, agent: Agent | None = None) -> Machine:
    """Its `host` has the parts of the address that must not change once something is made there."""
    if not team_name(context):
        with locks.repo(context, "naming the team"):
            name = team_name(context) or f"{label_value(context.root.name)}-{files.random_hex()}"
            _TEAM_NAME.save(context.store, name)
    kind = _class_for(host)
    settings = kind(context, host).resolved_settings()
    return kind(context, Placement(host.name, host.team or team_name(context), settings), agent)


def machine_of(agent: Agent) -> Machine:
    """Approved changes apply, such as a new address or more memory. No edit strands an agent."""
    context, host = agent.context, agent.host
    assert host
    kind = _class_for(host)
    with suppress(AgenthomeError):
        current = context.settings.hosts.get(host.name)
        trust.require(context, f"hosts.{host.name}")
        if current and current.kind == host.settings.kind:
            kept = {key: getattr(host.settings, key) for key in kind.fixed_keys}
            host = host.replace(settings=msgspec.structs.replace(current, **kept))
    return kind(context, host, agent)


def _class_for(host: Placement) -> type[Machine]:
    module = host.settings.kind.replace("-", "_")
    kind: type[Machine] = import_module(f"agenthome.hosts.kinds.{module}").MACHINE
    return kind
