"""The user's shell, for driving an agent by hand."""

from agenthome.runtimes.definition import Runtime

RUNTIME = Runtime(("{shell}",), prompt=())
