"""Finding a runtime by its name."""

from agenthome.errors import InputError, did_you_mean
from agenthome.runtimes import claude_code, codex, custom, gemini, opencode, pi, shell
from agenthome.runtimes.definition import Runtime
from agenthome.state import trust
from agenthome.state.context import Context

BUILT_IN = {
    "claude-code": claude_code.RUNTIME,
    "codex": codex.RUNTIME,
    "gemini": gemini.RUNTIME,
    "opencode": opencode.RUNTIME,
    "pi": pi.RUNTIME,
    "shell": shell.RUNTIME,
    "local-shell": shell.RUNTIME,
}


def get(context: Context, name: str) -> Runtime:
    if configured := context.settings.runtimes.get(name):
        trust.require(context, f"runtimes.{name}")
        return custom.from_settings(name, configured, BUILT_IN.get(name))
    if name in BUILT_IN:
        return BUILT_IN[name]
    names = [*BUILT_IN, *context.settings.runtimes]
    hint = did_you_mean(name, names, f"Use one of {', '.join(names)}, or add [runtimes.{name}].")
    raise InputError("unknown_runtime", f"there is no runtime named '{name}'", hint)


def has_adapter(context: Context, name: str) -> bool:
    """Whether agenthome can read this runtime, and type to it."""
    runtime = BUILT_IN.get(name)
    if runtime and (configured := context.settings.runtimes.get(name)):
        runtime = custom.from_settings(name, configured, runtime)
    return runtime is not None and runtime.adapter is not None
