"""`host list`, `setup`, `check` and `write-off`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from agenthome.errors import AgenthomeError, InputError, RefusedError
from agenthome.hosts import lookup
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.lifecycle import archives, retire
from agenthome.hosts.link import call
from agenthome.hosts.setup import install
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import locks
from agenthome.results.agents import AgentSummary
from agenthome.results.hosts import Host, HostCheck, Requirement
from agenthome.sessions.runtimes import registry
from agenthome.util import parallel, trash


def list_hosts(context: Context) -> list[Host]:
    """This does not use the network."""
    configured, hosts = context.settings.hosts, []
    in_use = {agent.host.name: agent.host.settings for agent in context.agents() if agent.host}
    for name, settings in sorted((in_use | configured).items()):
        agents = tuple(agent.name for agent in _agents_on(context, name))
        hosts.append(Host(name, settings.kind, settings.address, agents, name in configured))
    return hosts


def check(context: Context, name: str, *, set_up: bool) -> HostCheck:
    permissions.require(context, Permission.MANAGE_HOSTS)
    host = context.sites.find(context, name)
    if host is None:
        hint = "Name one from `agenthome host list`."
        raise InputError("usage", "this machine needs no setup", hint)
    machine, checks = lookup.new_machine(context, host), []
    names = ("link", *(() if machine.is_shared else ("start",)), *install.REQUIREMENTS)
    try:
        for requirement in _test_each(machine, set_up=set_up):
            checks.append(requirement)
    except AgenthomeError as error:
        is_down = error.code == "host_unreachable"
        remedy = f"Check that it is up, and check [hosts.{name}]." if is_down else error.hint
        checks.append(Requirement(names[len(checks)], False, error.message, remedy))
    checks += [Requirement(left, None, "not tested") for left in names[len(checks) :]]
    result = HostCheck(name, tuple(checks))
    if set_up and result.ok and not machine.is_shared:
        parallel.each(_upgrade, _agents_on(context, name))
    return result


def write_off(
    context: Context, host: str, names: Sequence[str] | None, *, dry_run: bool
) -> list[AgentSummary]:
    permissions.require(context, Permission.GC)
    there = _agents_on(context, host)
    agents = there if names is None else [context.agent(name) for name in names]
    stranger = next((agent for agent in agents if agent not in there), None)
    if stranger or not there:
        message = f"{stranger.name} is not on {host}" if stranger else f"no agent is on '{host}'"
        raise InputError("unknown_agent", message, "Run `agenthome host list`.")
    parallel.each(_require_out_of_reach, agents)
    if dry_run:
        step = ("retire it, and give up all work that was not fetched",)
        return [AgentSummary(a.name, "retired", home=a.home, host=host, steps=step) for a in agents]
    written_off = []
    for agent in agents:
        with locks.agent(context, agent.name, "writing off"):
            written_off.append(retire.write_off(context.agent(agent.name)))
    trash.empty(context.store)
    return written_off


def _agents_on(context: Context, name: str) -> list[Agent]:
    return [agent for agent in context.agents() if agent.host and agent.host.name == name]


def _test_each(machine: Machine, *, set_up: bool) -> Iterator[Requirement]:
    """A container or a Pod is made for this, and removed after it."""
    context, failure = machine.context, {}
    yield Requirement("link", True, machine.check_link())
    try:
        machine.create()
        if not machine.is_shared:
            detail = f"a {machine.noun} started from {machine.settings.address}"
            yield Requirement("start", True, detail)
        try:
            if set_up or not machine.is_shared:
                install.install(machine)
        except AgenthomeError as error:
            failure["agenthome"] = Requirement("agenthome", False, error.message, error.hint)
        program = registry.get(context, context.settings.runtime).command[0]
        yield from (install.check(machine, program.replace("{shell}", "sh")) | failure).values()
    finally:
        with suppress(AgenthomeError):  # `doctor` finds what is left.
            machine.remove()


def _upgrade(agent: Agent) -> None:
    """Each container has its own install. A stopped one gets this release when it next starts."""
    try:
        if not agent.operation:
            agent.site.update()
    except AgenthomeError as error:
        agent.warn(error.message)


def _require_out_of_reach(agent: Agent) -> None:
    try:
        call.touch(agent)
    except AgenthomeError as error:
        if error.code not in ("host_unreachable", "workspace_missing"):
            error.aftermath = f"That does not show that {agent.name}'s files are gone."
            raise
        if error.code == "host_unreachable" or not _has_archive_on_host(agent):
            agent.note(error.message)
            return
    hint = (
        f"Run `agenthome team retire {agent.name}`, which saves its work. "
        "To write off other agents, name them after the host."
    )
    raise RefusedError("host_reachable", f"{agent.name} can still be reached", hint)


def _has_archive_on_host(agent: Agent) -> bool:
    """It may have been retired on the host itself."""
    with suppress(RefusedError):  # The container or the repo is gone too.
        return call.run(agent, archives.is_saved_there, agent.record)
    return False
