"""What `Team`'s methods return. The fields are the keys of each command's JSON."""

from importlib import import_module

_MODULES = ("agents", "tasks", "landing", "remotes", "project", "backlog", "hosts", "overview")


def __getattr__(name: str) -> object:
    """Find a type in whichever module has it. A command loads only the modules that it needs."""
    for module in _MODULES if name[0].isupper() else ():
        if found := vars(import_module(f"{__name__}.{module}")).get(name):
            return found
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
