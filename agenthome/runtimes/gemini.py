"""Gemini CLI."""

from agenthome.runtimes.definition import Runtime

RUNTIME = Runtime(
    ("gemini",),
    prompt=("-i", "{prompt}"),
    env=("GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT"),
    state=("~/.gemini/",),
)
