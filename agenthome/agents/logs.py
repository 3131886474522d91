"""`team logs`."""

import difflib
import time
from collections import deque
from collections.abc import Iterator

from agenthome.errors import disk_errors
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.sessions import saved_output, window

_POLL_SECONDS = 0.5
_LOOKS_TO_SETTLE = 3
# A runtime redraws only its last screenful. What is above that can only scroll.
_REDRAWN_LINES = 200


def read(context: Context, name: str) -> str:
    agent = context.agent(name)
    text = output(agent)
    if why := agent.site.session().site_stopped:
        wake = f"`agenthome exec {agent.name} -- true` starts it again"
        agent.note(f"{why}, so its latest output is not here. {wake}")
    return text


def output(agent: Agent) -> str:
    shown = agent.site.look(window.output)
    return saved_output.load(agent) if shown is None else shown


def follow(context: Context, name: str) -> Iterator[str]:
    agent = context.agent(name)
    read(context, name)  # This also asks its site whether the agent is running.
    return _lines(agent)


def _lines(agent: Agent) -> Iterator[str]:
    """The window's lines, then each new one, until the agent stops.

    A line counts when it has stayed for a few looks. That leaves out timers and half-written lines.
    """
    shown: list[str] = []
    earlier = deque[list[str]](maxlen=_LOOKS_TO_SETTLE)
    while True:
        with disk_errors():
            is_running = agent.site.session().is_running
            current = output(agent).splitlines()
        if is_running and earlier:
            new = set(added(earlier[0], current))
            settled = [line for number, line in enumerate(current) if number not in new]
        else:
            settled = current
        yield from (settled[number] for number in added(shown, settled))
        if not is_running:
            return
        shown = settled
        earlier.append(current)
        time.sleep(_POLL_SECONDS)


def added(old: list[str], new: list[str]) -> list[int]:
    """The numbers of the lines in `new` that `old` does not have."""
    if new[: len(old)] == old:
        return list(range(len(old), len(new)))
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _REDRAWN_LINES)
    kept = {b + n for _, b, size in matcher.get_matching_blocks() for n in range(size)}
    return [number for number in range(len(new)) if number not in kept]
