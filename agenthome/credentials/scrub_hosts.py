"""Removing secrets from the logs on the hosts of other agents than their own.

A host is never told a value that it does not hold already. So its logs are searched here.
"""

from pathlib import Path

from agenthome import hosts
from agenthome.errors import AgenthomeError
from agenthome.hosts.dispatch import on_host
from agenthome.state import agents, scrub, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files


def of_teammates(context: Context, owner: Record) -> None:
    """A host that is stopped or out of reach is dealt with when an agent next starts there."""
    done = {owner.machine_key}
    for record in agents.readable(context.store):
        if record.host is None or record.machine_key in done:
            continue
        files.write(_marker(context, record), "")
        try:
            texts, why = hosts.call.look(context, record, _texts), "it is not running"
            if texts is not None:
                _remove_found(context, record, texts)
                done.add(record.machine_key)
                continue
        except AgenthomeError as error:
            why = error.message
        when = f"until `agenthome team up {record.name}`, or this command again"
        context.warn(f"its logs on {record.host.name} stay as they are {when}: {why}", record.name)


def catch_up(context: Context, record: Record) -> None:
    if _marker(context, record).exists():
        _remove_found(context, record, hosts.call.run(context, record, _texts))


def _remove_found(context: Context, record: Record, texts: list[str]) -> None:
    text, values = "\0".join(texts), secrets.of_team(context.store)
    # What is sent is the very text that was found, which may be only one line of a value.
    found = {text[start:end]: name for start, end, name in secrets.Finder(values).spans(text)}
    if found:
        _remove_there(context, record, found)
        scrub.team(context.store, values)  # The host's answers have brought copies of its files.
    _marker(context, record).unlink(missing_ok=True)


def _texts(context: Context, record: Record) -> list[str]:
    return scrub.texts(context.store)


@on_host
def _remove_there(context: Context, record: Record, names_by_value: dict[str, str]) -> None:
    for value, name in names_by_value.items():
        secrets.remember_teammates(record.home, secrets.key_in(name), value)
    scrub.team(context.store, secrets.of_team(context.store))


def _marker(context: Context, record: Record) -> Path:
    return context.state_folder(record) / "unscrubbed"
