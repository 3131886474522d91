"""The queue of messages for an agent. A message leaves it when the runtime has taken it.

The queue is in the store, where a sandboxed agent cannot write. The home gets a copy to read.
"""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from agenthome.project.agent import Agent
from agenthome.project.store import task_store
from agenthome.project.store.stored import Stored
from agenthome.util import files
from agenthome.util.text import printable
from agenthome.util.value import Value

FOLDER = "messages"

_MAX_INLINE = 20_000
# A runtime replaces `@name` in a prompt with that file's content.
_MENTION = re.compile(r"(?<!\w)@\S")


class Message(Value):
    id: str
    text: str
    about_task: str | None = None
    """For a reminder of a task, the attempt's key. It is dropped when it no longer applies."""


# If one is damaged, the copy in the home is still there.
MESSAGE = Stored(FOLDER + "/{}.json", Message, None, mode=0o600)


def add(agent: Agent, text: str, about_task: str | None = None, *, first: bool = False) -> Message:
    """Queue a message. With `first`, it goes before the others: `0-` sorts before any year."""
    message_id = f"{'0-' if first else ''}{datetime.now(UTC):%Y%m%dT%H%M%S%f}-{files.random_hex(2)}"
    lines = agent.context.masked(text).replace("\r\n", "\n").strip()
    message = Message(message_id, printable(lines, keep="\n\t"), about_task)
    files.write(copy_in_home(agent, message), message.text + "\n")
    MESSAGE.save(agent.state_folder, message, message.id)
    return message


def copy_in_home(agent: Agent, message: Message) -> Path:
    return agent.home / FOLDER / f"{message.id}.md"


def queued(agent: Agent) -> list[Message]:
    """The messages that wait, in the order in which the agent gets them."""
    stored = MESSAGE.load_all(agent.state_folder)
    # An agent that reads its messages as files deletes those that it has dealt with.
    waiting = [message for message in stored if copy_in_home(agent, message).exists()]
    if not any(message.about_task for message in waiting):
        return waiting
    latest = task_store.workable_assignment(agent)
    open_task = latest.baseline.key if latest else None
    return [message for message in waiting if message.about_task in (None, open_task)]


def is_queued(agent: Agent, message: Message) -> bool:
    return MESSAGE.path(agent.state_folder, message.id).exists()


def remove(agent: Agent, ids: Iterable[str]) -> None:
    for message_id in ids:
        MESSAGE.delete(agent.state_folder, message_id)


def as_prompt(agent: Agent, messages: Sequence[Message]) -> str:
    """The messages' text or, if a runtime might not take that as it is, where to read it."""
    text = "\n\n".join(message.text for message in messages)
    if len(text) <= _MAX_INLINE and not _MENTION.search(text):
        return text
    paths = (str(copy_in_home(agent, message)) for message in messages)
    return f"Read it in: {', '.join(paths)}"
