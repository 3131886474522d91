"""Finding a runtime by its name. A runtime's module is loaded only when the runtime is needed."""

from importlib import import_module
from typing import TYPE_CHECKING

from agenthome.errors import InputError, did_you_mean
from agenthome.project import trust
from agenthome.project.context import Context

if TYPE_CHECKING:
    from agenthome.sessions.runtimes.definition import Runtime

_WITH_ADAPTER = ("claude-code", "codex", "gemini", "opencode", "pi")
BUILT_IN = (*_WITH_ADAPTER, "shell", "local-shell")


def built_in(name: str) -> "Runtime":
    module = name.removeprefix("local-").replace("-", "_")
    runtime: Runtime = import_module(f"agenthome.sessions.runtimes.{module}").RUNTIME
    return runtime


def get(context: Context, name: str) -> "Runtime":
    require_usable(context, name)
    return _configured(context, name) or built_in(name)


def require_usable(context: Context, name: str) -> None:
    if _configured(context, name):
        trust.require(context, f"runtimes.{name}")
    elif name not in BUILT_IN:
        names = [*BUILT_IN, *context.settings.runtimes]
        hint = did_you_mean(
            name, names, f"Use one of {', '.join(names)}, or add [runtimes.{name}]."
        )
        raise InputError("unknown_runtime", f"there is no runtime named '{name}'", hint)


def has_adapter(context: Context, name: str) -> bool:
    """Whether agenthome can read this runtime, and type to it."""
    configured = _configured(context, name)
    return configured.adapter is not None if configured else name in _WITH_ADAPTER


def _configured(context: Context, name: str) -> "Runtime | None":
    from agenthome.sessions.runtimes import custom

    table = context.settings.runtimes.get(name)
    base = built_in(name) if table and name in BUILT_IN else None
    return custom.from_settings(name, table, base) if table else None
