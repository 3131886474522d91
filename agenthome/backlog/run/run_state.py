"""Whether a run is going. This tries no lock, since that could keep a run from starting."""

from pathlib import Path

from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.results.overview import RunState
from agenthome.sessions.process import tracking

LOCK = "run"


def marker(context: Context) -> Path:
    """The file that exists from a run's start to its end."""
    return context.store / "run.json"


def of(context: Context) -> RunState:
    if not marker(context).exists():
        return "none"
    pid = locks.last_holder(context, LOCK)
    return "running" if pid and tracking.identify(pid) else "interrupted"
