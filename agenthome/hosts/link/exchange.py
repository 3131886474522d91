"""Sending one request to a host, and reading its answer."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain, takewhile

from agenthome import errors
from agenthome.errors import AgenthomeError, FailedError, InputError, RefusedError
from agenthome.guard.interpreter import PYTHON_FLAGS
from agenthome.hosts.kinds.machine import Condition, Machine
from agenthome.hosts.link import channel, protocol
from agenthome.hosts.link.channel import Ended, Patience
from agenthome.hosts.link.protocol import Answer, Failure, Line, Request
from agenthome.hosts.setup import release
from agenthome.project.config import schema
from agenthome.project.context import Context

_KILLED = 137
_MAX_LINE = 1 << 30


class NotRunningError(FailedError):
    """The agent's container or Pod is stopped, or has not started yet."""

    condition: Condition
    began: bool
    """Whether the call had reached it."""


class _TurnedAwayError(FailedError):
    """The agent's container or Pod did not take a command, though it was running a moment later."""


def python_script(module: str) -> str:
    """A script that runs one of our modules on the host, with the script's arguments."""
    python = f'"$data/releases/{release.name()}/bin/python"'
    lacking = json.dumps({"lacks_release": True})
    run = f'exec {python} {" ".join(PYTHON_FLAGS)} -m agenthome.hosts.far_side.{module} "$@"'
    return f"[ -x {python} ] && {run}; echo '{lacking}'"


def send(
    context: Context,
    machine: Machine,
    request: Request,
    patience: Patience,
    contents: Callable[[], Iterable[bytes]] = tuple,
) -> Answer:
    try:
        return _send_once(context, machine, request, patience, contents())
    except _TurnedAwayError:  # Another command may have started it in that moment.
        return _send_once(context, machine, request, patience, contents())


def _send_once(
    context: Context,
    machine: Machine,
    request: Request,
    patience: Patience,
    contents: Iterable[bytes],
) -> Answer:
    unfinished, last = bytearray(), Line()

    def read(chunk: bytes) -> None:
        nonlocal last
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            if text := bytes(unfinished) + end:
                last = _parse(machine, text)
                if last.progress:
                    context.emit(
                        replace(last.progress, message=context.masked(last.progress.message))
                    )
            unfinished.clear()
        unfinished.extend(rest)
        if len(unfinished) > _MAX_LINE:
            raise machine.failure("answer", "it sent more than 1 GiB")

    needed = takewhile(lambda _: not (last.answer or last.lacks_release), contents)
    # Podman loses the output of a command that exits with some of its input unread.
    argv = machine.script(f"{python_script('serve')}; cat > /dev/null")
    ended = channel.run(argv, chain([protocol.encode(request)], needed), read, patience)
    if last.answer:
        return last.answer
    if last.lacks_release:
        message = f"the host {machine.host.name} does not have this release of agenthome"
        hint = f"Run `agenthome host setup {machine.host.name}`."
        raise FailedError("release_missing", message, hint)
    raise explain(machine, ended, patience)


def explain(machine: Machine, ended: Ended, patience: Patience) -> AgenthomeError:
    """Why a script on the host gave no result."""
    if ended.status is not None:
        state, detail, _ = condition = machine.condition(patience.to_connect)
        if state == "missing":
            return missing_error(machine, detail)
        if state != "running":
            hint = f"Run the same command again, or `agenthome team up {machine.agent}`."
            where = f"{machine.agent} on {machine.host.name}"
            stopped = NotRunningError("host_stopped", f"{where}: {detail}", hint)
            stopped.condition, stopped.began = condition, ended.arrived
            return stopped
    if not ended.arrived:
        error = machine.unreachable(ended.error)
        is_running = ended.status is not None and not machine.is_shared
        return _TurnedAwayError(error.code, error.message, error.hint) if is_running else error
    if ended.status == _KILLED and not machine.is_shared:
        limit = machine.host.settings.memory
        message = f"{machine.agent}'s {machine.noun} has probably run out of its {limit} of memory"
        return FailedError(
            "out_of_memory", message, f"Raise `memory` in [hosts.{machine.host.name}]."
        )
    if ended.status in (None, 255) or ended.status < 0:  # 255 is from ssh.
        message = f"the link to the host {machine.host.name} was lost: {ended.error}"
        hint = "The step may still be running there. Run the same command again when it is back."
        return FailedError("link_lost", message, hint)
    return machine.failure("finish a step", ended.error)


def missing_error(machine: Machine, why: str) -> RefusedError:
    name, host = machine.agent, machine.host.name
    hint = (
        f"Check [hosts.{host}]. If its files are gone for good, "
        f"run `agenthome host write-off {host} {name}`."
    )
    return RefusedError("workspace_missing", f"{name} was not found on {host}: {why}", hint)


def as_error(machine: Machine, answer: Answer, failure: Failure) -> AgenthomeError:
    """The host's error, with its paths marked as the host's."""
    if failure.code == "workspace_missing":
        return missing_error(machine, failure.message)
    classes = (errors.CheckError, InputError, RefusedError)
    kind = next((c for c in classes if c.exit_code == failure.exit_code), FailedError)
    message, hint = (
        text.replace(answer.folder, f"{machine.host.name}:{answer.folder}")
        for text in (failure.message, failure.hint)
    )
    error = kind(failure.code, f"on {machine.host.name}, {message}", hint)
    error.details = {**failure.details, "host": machine.host.name}
    return error


def _parse(machine: Machine, text: bytes) -> Line:
    try:
        return schema.convert(json.loads(text), Line, machine.host.name)
    except (ValueError, RecursionError, InputError) as error:
        raise machine.failure("answer", f"it printed {text[:200]!r}") from error
