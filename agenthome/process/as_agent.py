"""Preparing a command to run as an agent: its environment and, if it has one, its sandbox."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from agenthome.errors import InputError
from agenthome.process import bubblewrap, environment
from agenthome.results import Command
from agenthome.runtimes import definition, registry
from agenthome.state.agents import Record
from agenthome.state.context import Context


def as_agent(
    context: Context, record: Record, argv: Sequence[str], purpose: str, cwd: Path | None = None
) -> Command:
    runtime = registry.get(context, record.runtime)
    cwd = cwd or (record.worktree if record.has_worktree else record.home)
    command = Command(
        tuple(argv), cwd, environment.for_agent(context, record, purpose, runtime.env)
    )
    if not record.sandbox:
        return command
    return bubblewrap.confine(context, record, runtime, command)


def runtime_argv(context: Context, record: Record, prompt: str | None) -> list[str]:
    """The command line of an agent's runtime, with the absolute path of its program."""
    runtime = registry.get(context, record.runtime)
    program, *arguments = definition.command_line(runtime, str(record.home), prompt)
    if "/" in program:  # A relative path is resolved in the main checkout.
        program = str(context.root / os.path.expanduser(program))
    # A runtime may be installed in the lead's virtualenv, which is not on the agent's PATH.
    path = shutil.which(program, path=environment.inherited()["PATH"]) or shutil.which(program)
    if path is None:
        raise InputError(
            "runtime_missing",
            f"{record.name}'s runtime, {record.runtime}, needs '{program}', which was not found",
            f"Install it, or give its command under [runtimes.{record.runtime}] in agenthome.toml.",
        )
    return [os.path.abspath(path), *arguments]
