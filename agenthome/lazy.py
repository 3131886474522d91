"""Importing a module only when it is first used. Start-up is most of a quick command's time.

Each package says in its `__init__.py` what it loads this way. No function has an import in it.
"""

from collections.abc import Callable
from importlib import import_module
from types import ModuleType


class Module:
    """Stands in for a module, and imports it when one of its attributes is first read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> object:
        value = getattr(import_module(self._name), attribute)
        setattr(self, attribute, value)
        return value


def submodules(package: str) -> Callable[[str], ModuleType]:
    """A `__getattr__` for a package, so that `package.module` works with no import of its own."""

    def load(name: str) -> ModuleType:
        try:
            return import_module(f"{package}.{name}")
        except ModuleNotFoundError as error:
            if error.name != f"{package}.{name}":
                raise
            raise AttributeError(f"module '{package}' has no attribute '{name}'") from None

    return load
