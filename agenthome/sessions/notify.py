"""`hooks.notify`: telling a person that an agent needs them."""

import json

from agenthome.config import schema
from agenthome.process import project_hooks
from agenthome.results import LoggedEvent
from agenthome.state import task_store
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind


def notify(
    context: Context, record: Record, kind: EventKind, message: str, task: str | None
) -> None:
    """Run the hook, if it is set, with the event on its stdin."""
    event = LoggedEvent(task_store.now(), kind.value, record.name, task, context.masked(message))
    stdin = json.dumps(schema.to_json_data(event)).encode() + b"\n"
    project_hooks.run(context, record, "notify", "Fix the hook.", stdin)
