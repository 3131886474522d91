"""The user's shell, for driving an agent by hand."""

from agenthome.sessions.runtimes.definition import Runtime

RUNTIME = Runtime(("{shell}",), prompt=())
