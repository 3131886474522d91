"""Assigning a task, waiting for it, and verifying what was delivered."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.tasks import assign as assign
    from agenthome.tasks import done as done
    from agenthome.tasks import verify as verify
    from agenthome.tasks import wait as wait
else:
    __getattr__ = lazy.submodules(__name__)
