"""Counting what a headless run uses, while it works."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from agenthome.project.agent import Agent
from agenthome.project.task import Usage
from agenthome.results.agents import Command
from agenthome.sessions import conversation
from agenthome.sessions.runtimes.base import Adapter, Counted, Transcripts


class Meter:
    """Counts each answer in the transcripts, until the runtime's own report replaces that count."""

    def __init__(self, agent: Agent, adapter: Adapter, command: Command) -> None:
        self._agent, self._adapter, self._command = agent, adapter, command
        self._counted_until = time.time()
        self._positions: dict[Path, tuple[int, float]] = {}
        self._answers: dict[str, Usage] = {}
        self.conversation: str | None = None
        self.is_billed = True
        self.is_following = True
        """False after a report. The transcripts' next entries may be those of another run."""

    def take_report(self, usage: Usage) -> None:
        self.follow()  # Codex's report leaves out its subagents.
        self._settle(usage)

    def follow(self) -> None:
        """Count what the transcripts have gained."""
        transcripts = self._adapter.transcripts
        if not (transcripts and self.conversation and self.is_following):
            return
        with suppress(OSError):
            for path in filter(Path.is_file, transcripts.find(self._command, self.conversation)):
                for counted in self._new_in(path, transcripts):
                    if counted.answer is None:
                        self._settle(counted.usage)
                    else:
                        self._count(counted.answer, counted.usage)

    def _settle(self, usage: Usage) -> None:
        self._counted_until, self.is_following = time.time(), False
        is_total = self._adapter.usage_is_running_total
        conversation.add_usage(
            self._agent, usage, is_running_total=is_total, is_billed=self.is_billed
        )

    def _count(self, answer: str, usage: Usage) -> None:
        """An answer can have several entries, and a later one may have counted more."""
        earlier = self._answers.get(answer, Usage())
        if usage.tokens > earlier.tokens:
            self._answers[answer] = usage
            more = conversation.difference(usage, earlier)
            conversation.add_unreported(self._agent, more, is_billed=self.is_billed)

    def _new_in(self, path: Path, transcripts: Transcripts) -> Iterator[Counted]:
        """An entry with no time of its own has that of the one before it."""
        position, written = self._positions.get(path, (0, 0.0))
        with path.open("rb") as file:
            file.seek(position)
            for line in file:
                if not line.endswith(b"\n"):  # It is being written.
                    return
                counted = None
                with suppress(ValueError, LookupError, TypeError, AttributeError):
                    entry = json.loads(line)
                    if "timestamp" in entry:
                        written = datetime.fromisoformat(entry["timestamp"]).timestamp()
                    counted = transcripts.read(entry)
                position += len(line)
                self._positions[path] = position, written
                if counted and written > self._counted_until:
                    yield counted
