"""Whether a run is going. This tries no lock, since that could keep a run from starting."""

from pathlib import Path

from agenthome.process import tracking
from agenthome.results.overview import RunState
from agenthome.state import locks
from agenthome.state.context import Context

LOCK = "run"


def marker(context: Context) -> Path:
    """The file that exists from a run's start to its end."""
    return context.store / "run.json"


def of(context: Context) -> RunState:
    if not marker(context).exists():
        return "none"
    pid = locks.last_holder(context, LOCK)
    return "running" if pid and tracking.identify(pid) else "interrupted"
