"""Reading a headless run's JSON: showing it as text, and recording what it used and was denied."""

import json
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from agenthome.errors import AgenthomeError, without_credentials
from agenthome.project.agent import Agent
from agenthome.project.site import Outage
from agenthome.project.store import task_store
from agenthome.results.agents import Command
from agenthome.sessions import conversation
from agenthome.sessions.confinement import refusals
from agenthome.sessions.conversation import Denial
from agenthome.sessions.runtimes.base import Adapter, ConfinedBy, RunEvent
from agenthome.sessions.supervisor.meter import Meter
from agenthome.util import parallel
from agenthome.util.text import cut, now, printable

# Time for a runtime to exit by itself, or to wake its model for a command that has just ended.
_SECONDS_TO_LINGER = 5
_MAX_REFUSED_CALL = 80
_METER_SECONDS = 1


class HeadlessRun:
    def __init__(
        self,
        agent: Agent,
        adapter: Adapter,
        command: Command,
        denied: list[str],
        confined_by: ConfinedBy | None = None,
    ) -> None:
        """`denied` has the calls that earlier turns of this launch were denied."""
        self._agent, self._adapter, self._command = agent, adapter, command
        self._confined_by = confined_by
        self._calls: dict[str, str] = {}
        self._began = now()
        self._idle_since: float | None = None
        self._meter = Meter(agent, adapter, command)
        self._storing = threading.Lock()
        self.has_started = self.has_answered = False
        self.denied = denied
        self.error: str | None = None
        self.outage: Outage | None = None

    def read(self, lines: Iterable[bytes]) -> None:
        """This reads to the end whatever happens, or the runtime would block on a full pipe."""
        with parallel.repeating(self._follow_usage, _METER_SECONDS):
            for line in lines:
                with self._storing, suppress(OSError, AgenthomeError):
                    self._read_line(line)
        self._follow_usage()

    def _read_line(self, line: bytes) -> None:
        try:
            for event in self._adapter.read_event(json.loads(line)):
                self._take(event)
        except (ValueError, LookupError, TypeError, AttributeError):
            _show(line.decode(errors="replace"))  # It is not in the form that we know.

    def _follow_usage(self) -> None:
        with self._storing, suppress(AgenthomeError):
            self._meter.follow()

    def is_lingering(self) -> bool:
        """Whether it has finished, and only a background command keeps it from exiting.

        A model that has not signalled may be waiting for that command, which then wakes it.
        """
        since = self._idle_since
        if since is None or time.monotonic() - since < _SECONDS_TO_LINGER:
            return False
        if self.error:
            return True
        latest = task_store.assignment(self._agent)
        signals = (latest.signal, latest.facts.block) if latest else ()
        return any(signal and signal.time >= self._began for signal in signals)

    def _take(self, event: RunEvent) -> None:
        if event.turn == "going":
            self._idle_since = self.error = self.outage = None
            self._meter.is_following = True
        elif event.turn == "over":
            self._idle_since = time.monotonic()
        if event.conversation:
            conversation.remember(self._agent, event.conversation)
            self._meter.conversation, self.has_started = event.conversation, True
        if event.payer:
            self._meter.is_billed = not self._adapter.is_subscription(self._command, event.payer)
        if event.usage:
            self._meter.take_report(event.usage)
        if event.call:
            self._take_call(event.call, event)
        if event.denied:
            self._take_denial(event.denied)
        if event.error:
            self.error = event.error
            _show(f"error: {event.error}")
        self.outage = self.outage or event.outage  # A turn's first word on it is the most exact.
        self.has_answered |= bool(event.text or event.denied)
        _show(event.text)

    def _take_call(self, call_id: str, event: RunEvent) -> None:
        """A runtime does not report what a sandbox has refused. Only the output shows that."""
        call = self._calls.setdefault(call_id, event.text.removeprefix("> "))
        if remedy := refusals.remedy(call, event.output or "", self._confined_by):
            self._take_denial(f"{to_store(self._agent, call, _MAX_REFUSED_CALL)} ({remedy})")

    def _take_denial(self, call: str) -> None:
        call = to_store(self._agent, call, conversation.MAX_CALL)
        self.denied.append(call)
        _show(f"denied: {call}")
        if latest := task_store.assignment(self._agent):
            conversation.add_denial(self._agent, Denial(latest.baseline.key, call))


def to_store(agent: Agent, text: str, most: int) -> str:
    """A runtime's words on one line, with no secret in them."""
    return cut(" ".join(without_credentials(agent.context.masked(text)).split()), most)


def _show(text: str) -> None:
    if text.strip():
        print(printable(text.rstrip(), keep="\n\t"), flush=True)
