"""Codex."""

from agenthome.runtimes.definition import Runtime

RUNTIME = Runtime(
    ("codex",),
    env=("OPENAI_*", "CODEX_HOME", "CODEX_API_KEY"),
    state=("~/.codex/", "$CODEX_HOME/"),
)
