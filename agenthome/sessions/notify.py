"""`hooks.notify`: telling a person that an agent needs them, or that a run has ended."""

import json

from agenthome.config import schema
from agenthome.process import project_hooks
from agenthome.results.agents import LoggedEvent
from agenthome.state import task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind


def notify(
    context: Context, record: Record | None, kind: EventKind, message: str, task: str | None
) -> None:
    """Run the hook, if it is set, with the event on its stdin."""
    name = record.name if record else None
    event = LoggedEvent(task_store.now(), kind.value, name, task, context.masked(message))
    stdin = json.dumps(schema.to_json_data(event)).encode() + b"\n"
    project_hooks.run(context, record or _stand_in(context), "notify", "Fix the hook.", stdin)


def _stand_in(context: Context) -> Record:
    """A hook always runs as some agent. For the end of a run, that is one called `run`."""
    home = context.store / "state" / "run"
    return Record("run", "run", "", "", tracks_main=True, runtime="", home=home, root=context.root)
