"""The programs that agents run in. No built-in command skips a permission or trust prompt."""

import os
from dataclasses import dataclass, replace

from agenthome.errors import InputError, nearest
from agenthome.state import trust
from agenthome.state.context import Site

_PROVIDERS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")


@dataclass(frozen=True)
class Runtime:
    command: tuple[str, ...]
    prompt: tuple[str, ...] = ("{prompt}",)
    """Added to the command when there is a task."""
    env: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    """What it must write to in a sandbox. A trailing slash marks a folder."""


BUILT_IN = {
    "claude-code": Runtime(
        ("claude",),
        env=("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
        state=("~/.claude/", "~/.claude.json", "$CLAUDE_CONFIG_DIR/"),
    ),
    "codex": Runtime(
        ("codex",),
        env=("OPENAI_*", "CODEX_HOME", "CODEX_API_KEY"),
        state=("~/.codex/", "$CODEX_HOME/"),
    ),
    "gemini": Runtime(
        ("gemini",),
        prompt=("-i", "{prompt}"),
        env=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"),
        state=("~/.gemini/",),
    ),
    "opencode": Runtime(
        ("opencode", "{home}"),
        prompt=("--prompt", "{prompt}"),
        env=("OPENCODE_*", *_PROVIDERS),
        state=tuple(
            f"~/{d}/opencode/" for d in (".config", ".cache", ".local/share", ".local/state")
        ),
    ),
    "pi": Runtime(("pi",), env=("PI_*", *_PROVIDERS), state=("~/.pi/", "$PI_CODING_AGENT_DIR/")),
    "shell": Runtime(("{shell}",), prompt=()),
    "local-shell": Runtime(("{shell}",), prompt=()),
}


def get(site: Site, name: str) -> Runtime:
    known, custom = BUILT_IN.get(name), site.settings.runtimes.get(name)
    if custom:
        trust.require(site, f"runtimes.{name}")
        known = known or Runtime(())
        env, state = known.env + custom.env, known.state + custom.state
        return replace(known, command=custom.command, env=env, state=state)
    if known:
        return known
    names = [*BUILT_IN, *site.settings.runtimes]
    hint = nearest(name, names, f"Use one of {', '.join(names)}, or add [runtimes.{name}].")
    raise InputError("unknown_runtime", f"there is no runtime named '{name}'", hint)


def command_line(runtime: Runtime, home: str, prompt: str | None) -> list[str]:
    words = runtime.command if "{prompt}" in runtime.command else runtime.command + runtime.prompt
    if prompt is None:
        words = tuple(word for word in runtime.command if word != "{prompt}")
    values = {"{home}": home, "{prompt}": prompt, "{shell}": os.environ.get("SHELL") or "/bin/sh"}
    return [values.get(word) or word for word in words]
