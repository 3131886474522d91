"""The lock that a run holds, the file that exists from its start to its end, and its record."""

import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agenthome.errors import RefusedError
from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.project.store.stored import Stored
from agenthome.project.task import Usage
from agenthome.results.overview import RunState
from agenthome.sessions.process import tracking
from agenthome.util.value import Value


class RunStart(Value):
    """How the backlog stood. It is stored so that a kill does not renew the budget."""

    spent_before: float
    done_before: tuple[str, ...]
    tokens_before: int = 0

    def spent_since(self, total: Usage) -> Usage:
        cost = None if total.cost_usd is None else round(total.cost_usd - self.spent_before, 8)
        return Usage(total.tokens - self.tokens_before, cost)


class LastRun(Value):
    """For `report`. A run that goes on from an interrupted one counts as the same."""

    started: str
    ended: str | None = None
    spent: Usage = Usage()
    stopped_by: dict[str, str] | None = None
    """The code, message and hint of the error that ended it early."""
    options: tuple[str, ...] = ()


START = Stored("run.json", RunStart, "Delete it, then run again.")
LAST = Stored("last-run.json", LastRun, None)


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


def same_again(context: Context) -> str:
    """The subcommand to suggest. Without the last run's options, it would have no budget."""
    last = LAST.load(context.store)
    return shlex.join(["run", *(last.options if last else ())])


def of(context: Context) -> RunState:
    """This does not try the lock, since that could keep a run from starting."""
    if not START.path(context.store).exists():
        return "none"
    pid = locks.last_holder(context, "run")
    return "running" if pid and tracking.identify(pid) else "interrupted"
