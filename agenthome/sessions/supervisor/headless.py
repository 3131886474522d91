"""Reading a headless run's JSON: showing it as text, and recording what it used and was denied."""

import json
from collections.abc import Iterable
from contextlib import suppress

from agenthome.project.agent import Agent
from agenthome.sessions import conversation
from agenthome.sessions.runtimes.base import Adapter, RunEvent
from agenthome.util.text import printable


class HeadlessRun:
    def __init__(self, agent: Agent, adapter: Adapter, denied: list[str]) -> None:
        """`denied` has the calls that earlier turns of this launch were denied."""
        self._agent, self._adapter = agent, adapter
        self.has_started = False
        self.denied = denied
        self.error: str | None = None

    def read(self, lines: Iterable[bytes]) -> None:
        """This reads to the end whatever happens, or the runtime would block on a full pipe."""
        for line in lines:
            with suppress(OSError):
                try:
                    for event in self._adapter.read_event(json.loads(line)):
                        self._take(event)
                except (ValueError, LookupError, TypeError, AttributeError):
                    _show(line.decode(errors="replace"))  # It is not in the form that we know.

    def _take(self, event: RunEvent) -> None:
        if event.conversation:
            conversation.remember(self._agent, event.conversation)
            self.has_started = True
        if event.usage:
            is_total = self._adapter.usage_is_running_total
            conversation.add_usage(self._agent, event.usage, is_running_total=is_total)
        if event.denied:
            self.denied.append(event.denied)
            _show(f"denied: {event.denied}")
        if event.error:
            self.error = event.error
            _show(f"error: {event.error}")
        _show(event.text)


def _show(text: str) -> None:
    if text.strip():
        print(printable(text.rstrip(), keep="\n\t"), flush=True)
