"""The copy of an agent's window that is kept on disk, with secrets masked."""

from pathlib import Path

from agenthome.errors import without_credentials
from agenthome.project.agent import Agent
from agenthome.project.store import scrub, secrets
from agenthome.sessions import tmux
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


def path(agent: Agent) -> Path:
    return agent.state_folder / "logs/window.log"


class Recorder:
    """Saves a window's text while the agent runs, so that it survives a reboot."""

    def __init__(self, agent: Agent, pane: tmux.PaneId) -> None:
        self._agent, self._pane = agent, pane
        self._saved = self._last_full_screen = ""
        self._secrets: dict[str, str] = {}
        self._stamp: bytes | None = None

    def save(self, *, keep_full_screen: bool = False) -> None:
        """A full-screen interface wipes itself when it exits, so its last screen can be kept."""
        # The window can show a value for longer than its agent has it, so none is forgotten.
        if (stamp := scrub.stamp(self._agent.store)) != self._stamp:
            self._secrets |= secrets.to_mask_for(self._agent.store, self._agent.home)
            self._stamp = stamp
        screen = tmux.read(self._pane, history=True)
        if screen is None or not (screen.text.strip() or keep_full_screen):
            return
        text = screen.text
        if screen.is_full_screen:
            text = self._last_full_screen = text if text.strip() else self._last_full_screen
        elif keep_full_screen:
            text = f"{self._last_full_screen.rstrip()}\n{text}"
        if text != self._saved and text.strip():
            save(self._agent, secrets.mask_wrapped(text, self._secrets))
            self._saved = text
