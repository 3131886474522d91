"""The runtimes that a run cannot start for now, and the fallbacks that take their place."""

import math
import time
from typing import Literal

from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value


class Unavailable(Value):
    cause: Literal["limit", "login", "credit", "unusable"]
    """`unusable` is for a fallback that cannot be started, as when it is not installed."""
    reason: str
    until: float | None = None
    """When its limit resets. Any other cause lasts until the next run."""

    @property
    def ends(self) -> float:
        return self.until or math.inf

    @property
    def needs_person(self) -> bool:
        return self.cause in ("login", "credit")


# Without this file, a run only has to be refused again.
_BY_RUNTIME = Stored("unavailable.json", dict[str, Unavailable], None, field="runtimes")


def load(context: Context) -> dict[str, Unavailable]:
    stored = _BY_RUNTIME.load(context.store) or {}
    return {name: why for name, why in stored.items() if why.ends > time.time()}


def reason(context: Context, runtime: str) -> str | None:
    why = load(context).get(runtime)
    return why.reason if why else None


def record(context: Context, runtime: str, why: Unavailable) -> bool:
    """Returns False if the runtime is already known to be out for at least as long."""
    with task_store.locked(context):
        known = load(context)
        old = known.get(runtime)
        if old and old.cause != "unusable" and old.ends >= why.ends:
            return False
        _BY_RUNTIME.save(context.store, known | {runtime: why})
    return True


def forget(context: Context, *causes: str) -> None:
    with task_store.locked(context):
        kept = {name: why for name, why in load(context).items() if why.cause not in causes}
        if kept:
            _BY_RUNTIME.save(context.store, kept)
        else:
            _BY_RUNTIME.delete(context.store)


def fallbacks(context: Context, runtime: str) -> list[str]:
    """Its fallback, that one's fallback, and so on, until a name comes again."""
    names = [runtime]
    while table := context.settings.runtimes.get(names[-1]):
        if not table.fallback or table.fallback in names:
            break
        names.append(table.fallback)
    return names[1:]


def ready_times(context: Context, runtime: str) -> dict[str, float]:
    """When a runtime and each of its fallbacks can next do that runtime's work. 0 is now."""
    known = load(context)
    if runtime in known and known[runtime].needs_person:
        return {runtime: math.inf}
    if runtime in known and known[runtime].cause == "unusable":
        del known[runtime]
    times = dict.fromkeys([runtime, *fallbacks(context, runtime)], 0.0)
    return times | {name: why.ends for name, why in known.items() if name in times}


def choose(context: Context, runtime: str, current: str) -> str | None:
    """Who does a runtime's work now. A worker stays with its `current` one while it can."""
    ready = [name for name, when in ready_times(context, runtime).items() if not when]
    return current if current in ready else next(iter(ready), None)
