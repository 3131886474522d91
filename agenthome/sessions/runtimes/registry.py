"""Finding a runtime by its name. A runtime's module is loaded only when the runtime is needed."""

import os
import shutil
from importlib import import_module

from agenthome.errors import InputError, did_you_mean
from agenthome.project import trust
from agenthome.project.context import Context
from agenthome.sessions.process import environment
from agenthome.sessions.runtimes.base import Runtime

# Each of these has a module of its name.
WITH_ADAPTER = ("claude-code", "codex", "gemini", "opencode", "pi")
BUILT_IN = (*WITH_ADAPTER, "shell", "local-shell")

SHELL = Runtime(("{shell}",), prompt=(), model_flag=None, starts_in_worktree=False)


def built_in(name: str) -> Runtime:
    if name not in WITH_ADAPTER:
        return SHELL
    runtime: Runtime = import_module(f"{__package__}.{name.replace('-', '_')}").RUNTIME
    return runtime


def get(context: Context, name: str) -> Runtime:
    require_usable(context, name)
    runtime = _from_settings(context, name) or built_in(name)
    return runtime.replace(env=(*runtime.env, *runtime.account_env(context.root)))


def require_usable(context: Context, name: str) -> None:
    if _from_settings(context, name):
        trust.require(context, f"runtimes.{name}")
    elif name not in BUILT_IN:
        names = [*BUILT_IN, *context.settings.runtimes]
        hint = f"Use one of {', '.join(names)}, or add [runtimes.{name}]."
        message = f"there is no runtime named '{name}'"
        raise InputError("unknown_runtime", message, did_you_mean(name, names, hint))


def installed(context: Context) -> str:
    """The default runtime if it is installed, or else the only one that is."""
    default = context.settings.runtime
    if _is_installed(context, default):
        return default
    custom = [name for name in context.settings.runtimes if name not in BUILT_IN]
    found = [name for name in (*WITH_ADAPTER, *custom) if _is_installed(context, name)]
    if len(found) > 1:
        hint = "Choose one with --runtime, or set `runtime` in agenthome.toml."
        raise InputError("ambiguous", f"several runtimes are installed: {', '.join(found)}", hint)
    if not found:
        hint = (
            "Install Claude Code, Codex, Gemini CLI, opencode or pi. For a worktree with no "
            "runtime, run `agenthome team add NAME`."
        )
        raise InputError("runtime_missing", "no runtime was found on PATH", hint)
    return found[0]


def _is_installed(context: Context, name: str) -> bool:
    runtime = _from_settings(context, name) or built_in(name)
    return find_program(context, runtime.command[0]) is not None


def find_program(context: Context, program: str) -> str | None:
    """The absolute path of a runtime's program. A relative one is in the main checkout."""
    if "/" in program:
        program = str(context.root / os.path.expanduser(program))
    # A runtime may be installed in the lead's virtualenv, which is not on the agent's PATH.
    path = shutil.which(program, path=environment.inherited()["PATH"]) or shutil.which(program)
    return os.path.abspath(path) if path else None


def has_adapter(context: Context, name: str) -> bool:
    """Whether agenthome can read this runtime, and type to it."""
    custom = _from_settings(context, name)
    return custom.adapter is not None if custom else name in WITH_ADAPTER


def confines(context: Context, name: str) -> bool:
    """False if the settings switch confinement off for this runtime."""
    for other, table in context.settings.runtimes.items():
        if not table.confine:
            _from_settings(context, other)  # This refuses a misspelt name.
    if name not in context.settings.runtimes or context.settings.runtimes[name].confine:
        return True
    trust.require(context, f"runtimes.{name}")
    return False


def _from_settings(context: Context, name: str) -> Runtime | None:
    """The runtime in `[runtimes.NAME]`. With a built-in one's name, it adds to that one."""
    table = context.settings.runtimes.get(name)
    if table is None:
        return None
    if name not in BUILT_IN and table.command is None:
        hint = f"Add `command` under [runtimes.{name}], or use the name of a built-in runtime."
        raise InputError("invalid_file", f"the runtime '{name}' has no command", hint)
    base = built_in(name) if name in BUILT_IN else Runtime((), model_flag=None)
    in_worktree = table.command is None and base.starts_in_worktree
    if table.start_in:
        in_worktree = table.start_in == "worktree"
    return base.replace(
        command=table.command or base.command,
        env=base.env + table.env,
        state=base.state + table.state,
        # The user's own command may not take our flags, so it gets them only if it also asks for
        # the built-in runtime's folder.
        adapter=base.adapter if table.command is None or in_worktree else None,
        starts_in_worktree=in_worktree,
    )
