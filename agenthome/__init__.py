"""A safe place to work for each AI coding agent: a home, a worktree and a branch of its own."""

from typing import TYPE_CHECKING

from agenthome.errors import AgenthomeError as AgenthomeError
from agenthome.errors import CheckError as CheckError
from agenthome.errors import FailedError as FailedError
from agenthome.errors import InputError as InputError
from agenthome.errors import RefusedError as RefusedError
from agenthome.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from agenthome.results.public import *  # noqa: F403
    from agenthome.team import Team as Team
else:

    def __getattr__(name):
        """`Team` and the result types load on first use. The hooks run often, and need neither."""
        if name == "Team":
            from agenthome.team import Team

            return Team
        if name == "__all__":
            errors = (AgenthomeError, CheckError, FailedError, InputError, RefusedError)
            return ["Team", *(error.__name__ for error in errors), *_result_types()]
        if name[:1].isupper() and name in _result_types():  # A submodule is looked for here too.
            return _result_types()[name]
        raise AttributeError(f"module 'agenthome' has no attribute {name!r}")

    def _result_types():
        from dataclasses import is_dataclass

        from agenthome.results import public

        return {name: value for name, value in vars(public).items() if is_dataclass(value)}
