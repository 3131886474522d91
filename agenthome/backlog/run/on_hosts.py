"""The part of a run that is about other machines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle, islice

from agenthome.backlog import definition
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.project.agent import Agent
from agenthome.project.config.hosts import LOCAL
from agenthome.project.context import Context
from agenthome.project.site import SECONDS_BETWEEN_POLLS
from agenthome.project.store import task_store
from agenthome.project.task import Attempt, Task, Wait
from agenthome.util import parallel


def suitable(context: Context, names: Sequence[str], profile: str) -> Sequence[str]:
    """A role that tracks main works on this machine, and only if the run was told to use it."""
    if not (names and definition.worker_draft(context, profile).agent.record.tracks_main):
        return names
    if LOCAL not in names:
        hint = (
            f"Add `--host {LOCAL}`. Or run `agenthome blueprint new team`, "
            f"and set `tracks_main = false` in its {profile} profile."
        )
        raise RefusedError(
            "tracks_main", f"the role {profile} tracks main, which no host has", hint
        )
    return [LOCAL]


def choose(context: Context, names: Sequence[str], profile: str, how_many: int) -> list[str | None]:
    """The hosts with the fewest workers. Of those, the ones that have had the fewest."""
    if not names:
        return [None] * how_many
    with suppress(AgenthomeError):  # The launch then fails, and holds up this task alone.
        names = suitable(context, names, profile)
    attempts = [attempt for task in task_store.backlog(context) for attempt in task.attempts]
    ever = Counter(attempt.host or LOCAL for attempt in attempts)
    now = Counter(attempt.host or LOCAL for attempt in attempts if attempt.has_place)
    order = sorted(dict.fromkeys(names), key=lambda name: (now[name], ever[name]))
    return [None if name == LOCAL else name for name in islice(cycle(order), how_many)]


@contextmanager
def watching(context: Context, tasks: Sequence[Task]) -> Iterator[list[Attempt]]:
    """Keep asking the hosts about the attempts in the list. The loop reads only their mirrors."""
    attempts = [attempt for task in tasks for attempt in task.open_attempts]

    def poll() -> None:
        working = _agents(context, [a for a in attempts if a.waits_for is Wait.WORK])
        for agent, problem in context.sites.poll(working).items():
            agent.warn(problem)

    context.sites.poll(_agents(context, attempts), wake=True)
    with parallel.repeating(poll, SECONDS_BETWEEN_POLLS):
        yield attempts


def stop_idle_machines(context: Context, tasks: Sequence[Task]) -> None:
    """A worker that waits for a person would otherwise keep its Pod for days.

    That person also needs its log, which `task show` names.
    """
    waiting = [a for task in tasks for a in task.open_attempts if not a.has_place]
    for agent in _agents(context, waiting):
        with suppress(AgenthomeError):
            agent.site.stop()


def _agents(context: Context, attempts: Sequence[Attempt]) -> list[Agent]:
    found = (context.find_agent(attempt.agent) for attempt in attempts if attempt.host)
    return [agent for agent in found if agent]
