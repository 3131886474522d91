"""Calling one of our own functions on a host.

Its first parameter is the agent as the host has it, or the host's `Context`. The other arguments
and the result travel as JSON. A cut link can leave it running, so it must be safe to run twice.
"""

import json
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from typing import Any, TypeVar

from agenthome.errors import AgenthomeError, CheckError, FailedError, InputError, RefusedError
from agenthome.guard.interpreter import PYTHON_FLAGS
from agenthome.hosts import lookup, mirror
from agenthome.hosts.kinds.machine import Machine, NotRunningError
from agenthome.hosts.link import channel, git_link, protocol, supplies
from agenthome.hosts.link.channel import Timeouts
from agenthome.hosts.link.protocol import Answer, Attachment, Failure, HostRequest, Line, RepoSetup
from agenthome.hosts.setup import release
from agenthome.project.agent import Agent
from agenthome.project.config import schema
from agenthome.util.value import Value

R = TypeVar("R")

_MAX_LINE = 1 << 30


class Call(Value):
    """A call for one agent. Its answer also brings the mirror and the branch up to date."""

    agent: Agent
    attachments: Sequence[Attachment] = ()
    repo: RepoSetup | None = None
    """Given only for a new agent. No other call ever makes a repo."""
    wakes: bool = True
    """If not, a stopped container or Pod stays so, and the call raises `NotRunningError`."""

    def run(self, function: Callable[..., R], /, *args: object, **kwargs: object) -> R:
        agent, machine = self.agent, lookup.machine_of(self.agent)
        request = _request(function, args, kwargs)
        request = request.replace(attachments=tuple(self.attachments), repo=self.repo)
        request = supplies.add_to(request, agent)
        answer = self._send(machine, request)
        if answer.missing_refs:
            agent.announce(f"send commits to {machine.host.name}")
            git_link.send(machine, {ref: request.refs[ref] for ref in answer.missing_refs})
            answer = self._send(machine, request)
        if answer.missing_refs:
            raise machine.failure("take the commits", f"it lacks {answer.missing_refs[0]}")
        for snapshot in answer.snapshots[:1]:
            mirror.apply(agent, snapshot)
            if snapshot.workspace and snapshot.workspace.tip and not answer.error:
                git_link.follow_branch(machine, agent, snapshot.workspace.tip)
        return _result(machine, answer, function)

    def _send(self, machine: Machine, request: HostRequest) -> Answer:
        """Start the machine, and install agenthome on it, if it turns out to need that."""
        remedies = {"release_missing": _install}
        if self.wakes:
            remedies["host_stopped"] = self._wake
        while True:
            try:
                return send(machine, request.replace(agents=(mirror.watched(self.agent),)))
            except AgenthomeError as error:
                remedy = remedies.pop(error.code, None)
                if remedy is None or (isinstance(error, NotRunningError) and error.began):
                    mirror.remember_failure(self.agent, error)
                    raise
            with machine.lock():  # Two commands that replaced a Pod would each delete the other's.
                remedy(machine)

    def _wake(self, machine: Machine) -> None:
        condition = machine.condition(channel.TIMEOUTS.to_connect)
        if condition.state != "running":
            mirror.mark_stopped(self.agent, condition)
            self.agent.note(f"starting its {machine.noun} on {machine.host.name}")
            machine.start()


def run(agent: Agent, function: Callable[..., R], /, *args: Any, **kwargs: Any) -> R:
    return Call(agent).run(function, *args, **kwargs)


def touch(agent: Agent) -> None:
    """Bring the mirror and the branch up to date. This starts a stopped container or Pod."""
    run(agent, _nothing)


def for_team(machine: Machine, function: Callable[..., R], timeouts: Timeouts | None = None) -> R:
    """A call for no agent. It sends and installs nothing, so the machine's lock may be held."""
    return _result(machine, send(machine, _request(function, (), {}), timeouts), function)


def python_script(module: str) -> str:
    """A script that runs one of our modules on the host, with the script's arguments."""
    python = f'"{release.folder()}/bin/python"'
    lacking = json.dumps({"lacks_release": True})
    run = f'exec {python} {" ".join(PYTHON_FLAGS)} -m agenthome.hosts.far_side.{module} "$@"'
    return f"[ -x {python} ] && {run}; echo '{lacking}'"


def send(machine: Machine, request: HostRequest, timeouts: Timeouts | None = None) -> Answer:
    """Send one request, and pass on the host's progress until it answers."""
    context, host = machine.context, machine.host.name
    unread, last = bytearray(), Line()

    def read(chunk: bytes) -> None:
        nonlocal last
        unread.extend(chunk)
        if len(unread) > _MAX_LINE:
            raise machine.failure("answer", "it sent more than 1 GiB")
        if b"\n" in chunk:
            *lines, unread[:] = bytes(unread).split(b"\n")
            for text in filter(None, lines):
                last = _parse(machine, text)
                if event := last.progress:
                    context.emit(replace(event, message=context.masked(event.message)))

    def is_answered(_: object) -> bool:
        return last.answer is not None or last.lacks_release

    needed = takewhile(lambda chunk: not is_answered(chunk), _contents(request.attachments))
    stdin = chain([protocol.encode(request)], needed)
    # Podman loses the output of a command that exits with some of its input unread.
    script, team = f"{python_script('serve')}; cat > /dev/null", machine.host.team
    machine.run(
        script, team, stdin=stdin, on_output=read, timeouts=timeouts, has_worked=is_answered
    )
    if last.answer is None:
        message = f"the host {host} does not have this release of agenthome"
        raise FailedError("release_missing", message, f"Run `agenthome host setup {host}`.")
    return last.answer


def as_error(machine: Machine, answer: Answer, failure: Failure) -> AgenthomeError:
    """The host's error, with its paths marked as the host's."""
    if failure.code == "workspace_missing":
        return machine.missing(failure.message)
    host = machine.host.name
    kinds = {kind.exit_code: kind for kind in (CheckError, InputError, RefusedError)}
    texts = (f"on {host}, {failure.message}", failure.hint)
    message, hint = (text.replace(answer.folder, f"{host}:{answer.folder}") for text in texts)
    error = kinds.get(failure.exit_code, FailedError)(failure.code, message, hint)
    error.details = {**failure.details, "host": host}
    return error


def _request(function: Callable[..., Any], args: object, kwargs: object) -> HostRequest:
    name = f"{function.__module__}:{function.__name__}"
    return HostRequest((), name, list(schema.to_json_data(args)), schema.to_json_data(kwargs))


def _result(machine: Machine, answer: Answer, function: Callable[..., R]) -> R:
    if answer.error:
        raise as_error(machine, answer, answer.error)
    shape: type[R] = typing.get_type_hints(function)["return"]
    return schema.convert(answer.result, shape, machine.host.name)


def _install(machine: Machine) -> None:
    from agenthome.hosts.setup import install

    install.install(machine)


def _nothing(agent: Agent) -> None:
    """For a call that is made only for its answer."""


def _contents(attachments: Iterable[Attachment]) -> Iterator[bytes]:
    for path, left in ((item.source, item.size) for item in attachments if item.source):
        with path.open("rb") as source:
            while chunk := source.read(min(left, 1 << 20)):
                left -= len(chunk)
                yield chunk
        if left:
            message = f"{path} changed while it was being sent"
            raise FailedError("file_changed", message, "Run the same command again.")


def _parse(machine: Machine, text: bytes) -> Line:
    try:
        return schema.convert(json.loads(text), Line, machine.host.name)
    except (ValueError, RecursionError, InputError) as error:
        raise machine.failure("answer", f"it printed {text[:200]!r}") from error
