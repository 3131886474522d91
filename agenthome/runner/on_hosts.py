"""The part of a run that is about other machines."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import cycle, islice

from agenthome import hosts
from agenthome.backlog import definition
from agenthome.config.hosts import LOCAL
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.sessions import down, saved_output, window
from agenthome.state import task_store
from agenthome.state.agent import Agent
from agenthome.state.context import Context
from agenthome.state.task import Attempt, Task, Wait


def check(context: Context, names: Sequence[str]) -> None:
    for name in names:
        if host := hosts.lookup.find(context, name):
            hosts.lookup.machine(hosts.lookup.settle(context, host)).check_link()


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

    def glance() -> None:
        if agents := _records(context, [a for a in attempts if a.waits_for is Wait.WORK]):
            hosts.glance.at(context, agents)
            hosts.glance.warn_of_unknown(context, agents)

    hosts.glance.and_revive(context, _records(context, attempts))
    with hosts.glance.repeating(glance):
        yield attempts


def stop_idle_machines(context: Context, tasks: Sequence[Task]) -> None:
    """A worker that waits for a person would otherwise keep its Pod for days.

    That person also needs its log, which `task show` names.
    """
    waiting = [a for task in tasks for a in task.open_attempts if not a.has_place]
    for agent in _records(context, waiting):
        with suppress(AgenthomeError):
            down.stop(agent)
            saved_output.save(agent, window.output(agent))


def _records(context: Context, attempts: Sequence[Attempt]) -> list[Agent]:
    found = (context.find_agent(attempt.agent) for attempt in attempts if attempt.host)
    return [agent for agent in found if agent]
