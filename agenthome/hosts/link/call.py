"""Calling one of our own functions on an agent's host.

A cut link can leave the call running there, so each such function must be safe to run twice.
"""

import inspect
import json
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from agenthome.errors import AgenthomeError
from agenthome.hosts import branch, lookup, mirror
from agenthome.hosts.kinds.machine import Machine
from agenthome.hosts.link import exchange, git_link, supplies
from agenthome.hosts.link.channel import Patience
from agenthome.hosts.link.exchange import NotRunningError
from agenthome.hosts.link.protocol import Answer, RepoSetup, Request
from agenthome.hosts.link.supplies import Parcel
from agenthome.hosts.setup import install
from agenthome.project.agent import Agent
from agenthome.project.config import schema
from agenthome.project.store import events, locks
from agenthome.util.value import Value

R = TypeVar("R")
_SECONDS = 20


class Call(Value):
    """A function takes the host's context, and its record of the agent if it has a `record`."""

    agent: Agent
    parcels: Sequence[Parcel] = ()
    repo: RepoSetup | None = None
    """Given only for a new agent. No other call ever makes a repo."""
    only_looks: bool = False
    """If so, a stopped container or Pod is not started, and the call raises `NotRunningError`."""

    def __call__(self, function: Callable[..., R], /, *args: object, **kwargs: object) -> R:
        context, agent = self.agent.context, self.agent
        machine, function = lookup.machine_of(agent), inspect.unwrap(function)
        names = [n for n in inspect.signature(function).parameters if n not in ("context", "agent")]
        submitted = sorted(agent.state_folder.glob("submissions/*.json"))
        parcels = [*self.parcels, *supplies.from_store(context, submitted)]
        remote_branches = (json.loads(path.read_bytes())["branch"] for path in submitted)
        request = Request(
            machine.host.team,
            (),
            f"{function.__module__}:{function.__name__}",
            schema.to_json_data(dict(zip(names, args, strict=False)) | kwargs),
            lock=locks.is_agent_held(agent.name),
            settings=supplies.settings_for_host(context),
            trusted=supplies.are_trusted(context),
            variables=supplies.variables(agent),
            refs=supplies.refs_for(agent, remote_branches),
            remote_main=context.remote_main,
            attachments=tuple(parcel.label for parcel in parcels),
            repo=self.repo,
        )
        answer = self._send(machine, request, parcels)
        if answer.missing_refs:
            agent.announce(f"send commits to {machine.host.name}")
            git_link.send(context, machine, {ref: request.refs[ref] for ref in answer.missing_refs})
            answer = self._send(machine, request, parcels)
        if answer.missing_refs:
            raise machine.failure("take the commits", f"it lacks {answer.missing_refs[0]}")
        for snapshot in answer.snapshots[:1]:
            mirror.apply(agent, snapshot)
        if answer.error:
            raise exchange.as_error(machine, answer, answer.error)
        if any(snapshot.workspace for snapshot in answer.snapshots):
            branch.update(agent)
        shape: Any = typing.get_type_hints(function)["return"]
        return typing.cast(R, schema.convert(answer.result, shape, machine.host.name))

    def _send(self, machine: Machine, request: Request, parcels: Sequence[Parcel]) -> Answer:
        """Start the machine, and install agenthome on it, if it turns out to need that."""
        context, agent = self.agent.context, self.agent
        remedies = {"host_stopped": self._wake, "release_missing": self._install}
        if self.only_looks:
            del remedies["host_stopped"]
        while True:
            request = request.replace(agents=(mirror.watched(agent),))
            try:
                contents = partial(supplies.contents, parcels)
                return exchange.send(context, machine, request, Patience(), contents)
            except AgenthomeError as error:
                remedy = remedies.pop(error.code, None)
                if remedy is None or (isinstance(error, NotRunningError) and error.began):
                    mirror.remember_failure(agent, error)
                    raise
            remedy(machine)

    def _wake(self, machine: Machine) -> None:
        context, agent = self.agent.context, self.agent
        # Two commands that both replaced a Pod would each delete the other's.
        with git_link.host_lock(context, machine):
            condition = machine.condition(_SECONDS)
            if condition.state == "running":
                return
            if not mirror.load(agent).is_down:
                mirror.mark_stopped(agent, condition)
            agent.note(f"starting its {machine.noun} on {machine.host.name}")
            machine.start(on_wait(agent))

    def _install(self, machine: Machine) -> None:
        with git_link.host_lock(self.agent.context, machine):
            install.install(self.agent.context, machine)


def run(agent: Agent, function: Callable[..., R], *args: Any, **kw: Any) -> R:
    return Call(agent)(function, *args, **kw)


def touch(agent: Agent) -> None:
    """Bring the mirror and the branch up to date. This starts a stopped container or Pod."""
    run(agent, nothing)


def look(agent: Agent, function: Callable[..., R], *args: Any) -> R | None:
    """None if its container or Pod is not running, or its workspace is being made or removed."""
    can_ask = events.is_writable(agent.context)  # A sandbox reaches no host.
    if can_ask and not (agent.operation or mirror.load(agent).is_down):
        with suppress(NotRunningError):
            return Call(agent, only_looks=True)(function, *args)
    return None


def on_wait(agent: Agent) -> Callable[[str], object]:
    return lambda why: agent.announce(why)


def nothing(agent: Agent) -> None:
    """For a call that is made only to bring the mirror and the branch up to date."""
