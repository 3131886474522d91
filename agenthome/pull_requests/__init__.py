"""Delivering by pull request: `submit`, and `pull`, which follows what becomes of it."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.pull_requests import pull as pull
    from agenthome.pull_requests import submit as submit
else:
    __getattr__ = lazy.submodules(__name__)
