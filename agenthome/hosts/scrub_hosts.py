"""Removing secrets from the logs on the hosts of other agents than their own.

A host is never told a value that it does not hold already. So its logs are searched here.
"""

from pathlib import Path

from agenthome.errors import AgenthomeError
from agenthome.hosts.link import call
from agenthome.project.agent import Agent
from agenthome.project.store import scrub, secrets
from agenthome.util import files


def of_teammates(owner: Agent) -> None:
    """A host that is stopped or out of reach is dealt with when it is next called."""
    done = {owner.record.machine_key}
    for agent in owner.context.agents():
        if agent.host is None or agent.record.machine_key in done:
            continue
        files.write(_marker(agent), "")
        try:
            texts, why = agent.site.look(_texts), "it is not running"
            if texts is not None:
                _remove_found(agent, texts)
                done.add(agent.record.machine_key)
                continue
        except AgenthomeError as error:
            why = error.message
        when = f"until `agenthome team up {agent.name}`, or this command again"
        agent.warn(f"its logs on {agent.host.name} stay as they are {when}: {why}")


def finish_postponed(agent: Agent) -> None:
    if _marker(agent).exists():
        _remove_found(agent, call.run(agent, _texts))


def _remove_found(agent: Agent, texts: list[str]) -> None:
    text, values = "\0".join(texts), secrets.of_team(agent.store)
    # What is sent is the very text that was found, which may be only one line of a value.
    found = {text[start:end]: name for start, end, name in secrets.Finder(values).spans(text)}
    if found:
        call.run(agent, _remove_there, found)
        scrub.team(agent.store, values)  # The host's answers have brought copies of its files.
    _marker(agent).unlink(missing_ok=True)


def _texts(agent: Agent) -> list[str]:
    return scrub.texts(agent.store)


def _remove_there(agent: Agent, names_by_value: dict[str, str]) -> None:
    for value, name in names_by_value.items():
        secrets.remember_teammates(agent.home, secrets.key_in(name), value)
    scrub.team(agent.store, secrets.of_team(agent.store))


def _marker(agent: Agent) -> Path:
    return agent.state_folder / "unscrubbed"
