"""The copy of an agent's window that is kept on disk, with secrets masked."""

from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.project.agent import Agent
from agenthome.project.store import secrets
from agenthome.util import files

MAX_BYTES = 1 << 20


def cleaned(agent: Agent, shown: str) -> str:
    """The end of a window's text, with the team's secrets and the model provider's key masked."""
    # tmux puts its notice about a dead pane on the last row, below any empty ones.
    body, separator, notice = shown.rpartition("\nPane is dead")
    to_mask = secrets.to_mask_for(agent.store, agent.home)
    masked = secrets.mask_wrapped(body.rstrip() + separator + notice, to_mask)
    lines = (line.rstrip() for line in without_credentials(masked).split("\n"))
    raw = files.as_bytes("\n".join(lines).strip("\n"))
    return raw[-MAX_BYTES:].decode(errors="replace")


def save(agent: Agent, text: str) -> None:
    files.write(path(agent), cleaned(agent, text), 0o600)


def load(agent: Agent) -> str:
    saved = (files.read(path(agent)) or b"").decode(errors="replace")
    return cleaned(agent, saved)  # A value may have become a secret since.


def clear(agent: Agent) -> None:
    path(agent).unlink(missing_ok=True)


def path(agent: Agent) -> Path:
    return agent.state_folder / "logs/window.log"
