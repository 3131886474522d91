"""A runtime from `[runtimes.NAME]` in the settings."""

from dataclasses import replace

from agenthome.config.settings import CustomRuntime
from agenthome.runtimes.definition import Runtime


def from_settings(custom: CustomRuntime, built_in: Runtime | None) -> Runtime:
    """A runtime with the same name as a built-in one inherits its variables and state folders."""
    base = built_in or Runtime(())
    return replace(
        base, command=custom.command, env=base.env + custom.env, state=base.state + custom.state
    )
