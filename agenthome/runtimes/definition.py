"""What agenthome needs to know about a runtime."""

import os
from dataclasses import dataclass

# For runtimes that can use any provider's models.
PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")


@dataclass(frozen=True)
class Runtime:
    command: tuple[str, ...]
    prompt: tuple[str, ...] = ("{prompt}",)
    """Added to the command when there is a task."""
    env: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    """The paths that the runtime must be able to write in a sandbox. Folders end in a slash."""


def command_line(runtime: Runtime, home: str, prompt: str | None) -> list[str]:
    words = runtime.command if "{prompt}" in runtime.command else runtime.command + runtime.prompt
    if prompt is None:
        words = tuple(word for word in runtime.command if word != "{prompt}")
    values = {"{home}": home, "{prompt}": prompt, "{shell}": os.environ.get("SHELL") or "/bin/sh"}
    return [values.get(word) or word for word in words]
