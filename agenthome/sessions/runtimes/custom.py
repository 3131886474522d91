"""A runtime from `[runtimes.NAME]` in the settings."""

from agenthome.errors import InputError
from agenthome.project.config.settings import CustomRuntime
from agenthome.sessions.runtimes.definition import Runtime


def from_settings(name: str, custom: CustomRuntime, built_in: Runtime | None) -> Runtime:
    """A runtime with the same name as a built-in one inherits its variables and state folders."""
    if built_in is None and custom.command is None:
        hint = f"Add `command` under [runtimes.{name}], or use the name of a built-in runtime."
        raise InputError("invalid_file", f"the runtime '{name}' has no command", hint)
    base = built_in or Runtime(())
    in_worktree = custom.command is None and base.starts_in_worktree
    if custom.start_in:
        in_worktree = custom.start_in == "worktree"
    return base.replace(
        command=custom.command or base.command,
        env=base.env + custom.env,
        state=base.state + custom.state,
        # The user's own command may not take our flags, so it gets them only if it also asks for
        # the built-in runtime's folder.
        adapter=base.adapter if custom.command is None or in_worktree else None,
        starts_in_worktree=in_worktree,
    )
