"""`host list`, `setup`, `check` and `write-off`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from agenthome.errors import AgenthomeError, InputError
from agenthome.hosts import lookup
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.lifecycle import write_off as writing_off
from agenthome.hosts.setup import install, requirements
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Action
from agenthome.results.agents import AgentSummary
from agenthome.results.hosts import Host, HostCheck, Requirement
from agenthome.results.progress import Event
from agenthome.sessions.runtimes import registry
from agenthome.util import parallel, trash


def list_hosts(context: Context) -> list[Host]:
    """This does not use the network."""
    in_use = {r.host.name: r.host.settings for r in context.agents() if r.host}
    return [
        Host(
            name,
            settings.kind,
            settings.target or settings.image,
            tuple(agent.name for agent in _agents_on(context, name)),
            configured=name in context.settings.hosts,
        )
        for name, settings in sorted((in_use | context.settings.hosts).items())
    ]


def check(context: Context, name: str, *, set_up: bool) -> HostCheck:
    """A container or a Pod is made for the check, and removed after it."""
    permissions.require(context, Action.MANAGE_HOSTS)
    host = context.sites.find(context, name)
    if host is None:
        raise InputError(
            "usage", "this machine needs no setup", "Name one from `agenthome host list`."
        )
    machine, checks = lookup.machine(lookup.settle(context, host)), []
    names = ("link", *(() if machine.is_shared else ("start",)), *requirements.NAMES)
    try:
        checks.append(Requirement("link", True, machine.check_link()))
        with _started(context, machine):
            if not machine.is_shared:
                detail = f"a {machine.noun} started from {host.settings.image}"
                checks.append(Requirement("start", True, detail))
            checks += _inside(context, machine, set_up=set_up or not machine.is_shared)
    except AgenthomeError as error:
        is_down = error.code == "host_unreachable"
        remedy = f"Check that it is up, and check [hosts.{name}]." if is_down else error.hint
        checks.append(Requirement(names[len(checks)], False, error.message, remedy))
    checks += [Requirement(left, None, "not tested") for left in names[len(checks) :]]
    result = HostCheck(name, tuple(checks))
    if set_up and result.ok and not machine.is_shared:
        parallel.each(lambda agent: _upgrade(agent), _agents_on(context, name))
    return result


def write_off(
    context: Context, host: str, names: Sequence[str] | None, *, dry_run: bool
) -> list[AgentSummary]:
    permissions.require(context, Action.GC)
    there = _agents_on(context, host)
    agents = there if names is None else [context.agent(name) for name in names]
    if (stranger := next((r for r in agents if r not in there), None)) or not there:
        message = f"{stranger.name} is not on {host}" if stranger else f"no agent is on '{host}'"
        raise InputError("unknown_agent", message, "Run `agenthome host list`.")
    parallel.each(lambda agent: writing_off.require_out_of_reach(agent), agents)
    if dry_run:
        steps = ("retire it, and give up all work that was not fetched",)
        return [
            AgentSummary(r.name, "retired", home=r.home, host=host, steps=steps) for r in agents
        ]
    written_off = [writing_off.write_off(context, agent.name) for agent in agents]
    trash.empty(context.store)
    return written_off


def _agents_on(context: Context, name: str) -> list[Agent]:
    return [r for r in context.agents() if r.host and r.host.name == name]


@contextmanager
def _started(context: Context, machine: Machine) -> Iterator[None]:
    try:
        machine.create(lambda why: context.emit(Event("step", why)), for_check=True)
        yield
    finally:
        with suppress(AgenthomeError):  # `doctor` finds what is left.
            machine.remove()


def _inside(context: Context, machine: Machine, *, set_up: bool) -> list[Requirement]:
    program = registry.get(context, context.settings.runtime).command[0].replace("{shell}", "sh")
    failure = None
    if set_up:
        try:
            install.install(context, machine)
        except AgenthomeError as error:
            failure = Requirement("agenthome", False, error.message, error.hint)
    found = requirements.check(machine, program)
    return [failure if failure and item.name == failure.name else item for item in found]


def _upgrade(agent: Agent) -> None:
    """Each container has its own install. A stopped one gets this release when it next starts."""
    try:
        if not agent.operation:
            agent.site.update()
    except AgenthomeError as error:
        agent.warn(error.message)
