"""Reading a headless run's JSON: showing it as text, and recording what it used and was denied."""

import json
from collections.abc import Iterable
from contextlib import suppress

from agenthome.errors import short_list
from agenthome.project.agent import Agent
from agenthome.sessions import conversation
from agenthome.sessions.runtimes.definition import Adapter, Output
from agenthome.util.text import printable


class Reader:
    def __init__(self, agent: Agent, adapter: Adapter, denied: list[str]) -> None:
        """`denied` has the calls that earlier turns of this launch were denied."""
        self._context, self._agent, self._adapter = agent.context, agent, adapter
        self.has_started = False
        self.denied = denied
        self.error: str | None = None

    def read(self, lines: Iterable[bytes]) -> None:
        """This reads to the end whatever happens, or the runtime would block on a full pipe."""
        for line in lines:
            with suppress(OSError):
                try:
                    for output in self._adapter.read_output(json.loads(line)):
                        self._take(output)
                except (ValueError, LookupError, TypeError, AttributeError):
                    _show(line.decode(errors="replace"))  # It is not in the form that we know.

    def summary(self) -> list[str]:
        denied = short_list(f"{call:.80}" for call in dict.fromkeys(self.denied))
        return [*filter(None, [self.error]), *([f"it was denied {denied}"] if denied else [])]

    def _take(self, output: Output) -> None:
        if output.conversation:
            conversation.remember(self._agent, output.conversation)
            self.has_started = True
        if output.usage:
            is_total = self._adapter.usage_is_running_total
            conversation.add_usage(self._agent, output.usage, is_running_total=is_total)
        if output.denied:
            self.denied.append(self._context.masked(output.denied))
            _show(f"denied: {output.denied}")
        if output.error:
            self.error = output.error
            _show(f"error: {output.error}")
        _show(output.text)


def _show(text: str) -> None:
    if text.strip():
        print(printable(text.rstrip(), keep="\n\t"), flush=True)
