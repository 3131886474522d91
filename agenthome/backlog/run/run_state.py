"""The lock that a run holds, and the file that exists from its start to its end."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agenthome.errors import RefusedError
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.stored import Stored
from agenthome.results.overview import RunState
from agenthome.sessions.process import tracking
from agenthome.util.value import Value


class RunStart(Value):
    """How the backlog stood. It is stored so that a kill does not renew the budget."""

    spent_before: float
    done_before: tuple[str, ...]


START = Stored("run.json", RunStart, "Delete it, then run again.")


@contextmanager
def only_run(context: Context, doing: str, timeout: float) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.held(context, "run", doing, timeout))
        except RefusedError as error:
            hint = "It picks up new tasks by itself. Watch it with `agenthome events --follow`."
            holder = error.details["holder"]
            raise RefusedError("run_in_progress", f"another run is going: {holder}", hint) from None
        yield


def of(context: Context) -> RunState:
    """This does not try the lock, since that could keep a run from starting."""
    if not START.path(context.store).exists():
        return "none"
    pid = locks.last_holder(context, "run")
    return "running" if pid and tracking.identify(pid) else "interrupted"
