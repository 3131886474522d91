"""A runtime from `[runtimes.NAME]` in the settings."""

from dataclasses import replace

from agenthome.config.settings import CustomRuntime
from agenthome.runtimes.definition import Runtime


def from_settings(custom: CustomRuntime, built_in: Runtime | None) -> Runtime:
    """Under a built-in runtime's name, it keeps that one's variables and state folders."""
    base = built_in or Runtime(())
    return replace(
        base, command=custom.command, env=base.env + custom.env, state=base.state + custom.state
    )
