"""Saving a window's text while the agent runs, so that it survives a reboot."""

from agenthome.project.agent import Agent
from agenthome.project.store import scrub, secrets
from agenthome.sessions import saved_output, tmux


class Recorder:
    def __init__(self, agent: Agent, pane: tmux.Pane) -> None:
        self._context, self._agent, self._pane = agent.context, agent, pane
        self._saved = self._last_full_screen = ""
        self._secrets: dict[str, str] = {}
        self._stamp: bytes | None = None

    def save(self, *, keep_full_screen: bool = False) -> None:
        """A full-screen interface wipes itself when it exits, so its last screen can be kept."""
        # The window can show a value for longer than its agent has it, so none is forgotten.
        if (stamp := scrub.stamp(self._context.store)) != self._stamp:
            self._secrets |= secrets.to_mask_for(self._context.store, self._agent.home)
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
            saved_output.save(self._agent, secrets.mask_wrapped(text, self._secrets))
            self._saved = text
