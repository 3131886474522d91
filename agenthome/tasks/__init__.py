"""Assigning a task, waiting for it, and verifying what was delivered."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.tasks import assign as assign
    from agenthome.tasks import brief as brief
    from agenthome.tasks import close as close
    from agenthome.tasks import done as done
    from agenthome.tasks import outputs as outputs
    from agenthome.tasks import reports as reports
    from agenthome.tasks import verify as verify
    from agenthome.tasks import wait as wait
else:
    __getattr__ = lazy.submodules(__name__)
    brief = lazy.Module("agenthome.tasks.brief")
    outputs = lazy.Module("agenthome.tasks.outputs")
    reports = lazy.Module("agenthome.tasks.reports")
