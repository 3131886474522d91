"""`hooks.notify`: telling a person that an agent needs them, or that a run has ended."""

import json

from agenthome.project.agent import Agent
from agenthome.project.config import schema
from agenthome.project.context import Context
from agenthome.project.store.events import EventKind
from agenthome.project.store.records import Record
from agenthome.results.agents import LoggedEvent
from agenthome.sessions.process import project_hooks
from agenthome.util.text import now


def notify(
    context: Context, agent: Agent | None, kind: EventKind, message: str, task: str | None
) -> None:
    """Run the hook, if it is set, with the event on its stdin."""
    name = agent.name if agent else None
    event = LoggedEvent(now(), kind.value, name, task, context.masked(message))
    stdin = json.dumps(schema.to_json_data(event)).encode() + b"\n"
    project_hooks.run(agent or _stand_in(context), "notify", "Fix the hook.", stdin)


def _stand_in(context: Context) -> Agent:
    """A hook always runs as some agent. For the end of a run, that is one called `run`."""
    home = context.store / "state" / "run"
    return Agent(context, Record("run", "run", "", "", True, "", home, context.root))
