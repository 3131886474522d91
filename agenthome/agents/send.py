"""`send`: queue a message for an agent, and wait for its supervisor to deliver it."""

import time

from agenthome.agents.workspace import health
from agenthome.errors import InputError
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.results.agents import Sent
from agenthome.sessions import messages, window

MAX_CHARACTERS = 100_000

_CONFIRM_SECONDS = 15
_WHY_QUEUED = {
    "starting": "it is still starting",
    "working": "it is working, and gets the message when this turn ends",
    "waiting": "it is waiting for a person, and gets the message when its turn ends",
    "idle": "its input box is in use, and it gets the message when that is free",
    "stopped": "it is not running, and gets the message when it next starts",
    "unknown": "agenthome cannot read its state, so it must read the file itself",
}


def send(context: Context, name: str, text: str) -> Sent:
    if not text.strip():
        raise InputError("usage", "the message is empty", "Give its text, or - to read stdin.")
    if len(text) > MAX_CHARACTERS:
        hint = "Put the text in a file, and send its path."
        raise InputError("usage", f"a message has {MAX_CHARACTERS:,} characters at most", hint)
    context.agent(name)
    permissions.require(context, Permission.SEND)
    return _send(health.load_healthy(context, name), context.masked(text))


@at_site
def _send(agent: Agent, text: str) -> Sent:
    health.require_healthy(agent)
    task_store.unblock(agent)
    message = messages.add(agent, text)
    events.append_for(agent, EventKind.MESSAGED, message.text)
    path = messages.copy_in_home(agent, message)
    deadline = time.monotonic() + _CONFIRM_SECONDS
    while True:
        # Read this first: a delivered message leaves the queue before the agent shows as working.
        activity = window.session(agent).activity
        if not messages.is_queued(agent, message):
            return Sent(agent.name, "delivered", path)
        if activity not in ("idle", "starting") or time.monotonic() > deadline:
            return Sent(agent.name, "queued", path, _WHY_QUEUED[activity])
        time.sleep(0.1)


def tell(agent: Agent, text: str, about_task: str | None = None) -> None:
    """Queue a notice for a running agent, without waiting. A stopped one has its first prompt."""
    context, activity = agent.context, window.session(agent).activity
    if activity == "stopped" or (context.caller.has_agent_env and context.caller.agent == agent):
        return
    message = messages.add(agent, text, about_task)
    if activity != "unknown":
        agent.note("it is running, and is told as soon as it can take a message")
    else:
        path = messages.copy_in_home(agent, message)
        remedy = f"tell it to read {path}, or restart it with `team down` and `team up`"
        agent.note(f"it is running, but agenthome cannot type to it: {remedy}")
