"""Working out an interactive runtime's activity from its hooks, its own status and its screen."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import InputError
from agenthome.results.agents import Activity
from agenthome.runtimes import report_hook
from agenthome.runtimes.definition import Observation
from agenthome.runtimes.screen import question_on
from agenthome.sessions.activity import Status
from agenthome.state import jsonfile

# A runtime that has reported nothing, and whose screen has stood still this long, is stuck.
_STUCK_SECONDS = 6
START_SECONDS = 25
# A runtime looks idle for a moment before it takes its first prompt.
_FIRST_PROMPT_SECONDS = 10


@dataclass(frozen=True)
class Report:
    """What `report_hook` writes."""

    activity: Activity
    detail: str
    conversation: str | None
    took_prompt: bool
    failed: bool


def take_reports(inbox: Path) -> list[Report]:
    reports: list[Report] = []
    for file in sorted(inbox.glob(f"{report_hook.PREFIX}*.json")):
        with suppress(InputError, OSError):  # The agent can write anything here.
            if file.is_file() and file.stat().st_size < 1 << 16:
                reports += filter(None, [jsonfile.load(file, Report)])
        with suppress(OSError):
            file.unlink()
    return reports


class Tracker:
    def __init__(self, conversation: str | None, *, has_prompt: bool) -> None:
        self.conversation = conversation
        self.prompts_taken = 0
        """Goes up, by at least one, when the runtime takes a prompt."""
        self._has_prompt = has_prompt
        self._report: Report | None = None
        self._observed: Observation | None = None
        self._screen = ""
        self._started = self._screen_changed = time.monotonic()
        self._first_sign: float | None = None

    def add_report(self, report: Report) -> None:
        self._report = report
        self.conversation = report.conversation or self.conversation
        self.prompts_taken += report.took_prompt

    def update(self, observed: Observation | None, screen: str) -> Status:
        now = time.monotonic()
        if screen != self._screen:
            self._screen, self._screen_changed = screen, now
        if observed:
            self.conversation = observed.conversation or self.conversation
            self.prompts_taken += self._shows_new_prompt(observed)
            self._observed = observed
        source = observed or self._report
        if source is None:
            return Status("unknown") if self._first_sign else self._before_any_sign(now)
        self._first_sign = self._first_sign or now
        is_prompt_due = self._has_prompt and not self.prompts_taken
        if (
            source.activity == "idle"
            and is_prompt_due
            and now - self._first_sign < _FIRST_PROMPT_SECONDS
        ):
            return Status("starting")
        report = self._report if self._report and self._report.activity == source.activity else None
        detail = source.detail or (report.detail if report else None)
        if source.activity == "waiting":
            detail = detail or question_on(screen)
        return Status(
            source.activity,
            detail=detail or None,
            failed=source.failed or bool(report and report.failed),
        )

    def _shows_new_prompt(self, observed: Observation) -> bool:
        before = self._observed or Observation(
            "idle", transcript_size=0 if self._has_prompt else observed.transcript_size
        )
        has_moved = (
            observed.activity == "working" or observed.transcript_size > before.transcript_size
        )
        return before.activity == "idle" and has_moved

    def _before_any_sign(self, now: float) -> Status:
        if self._screen.strip() and now - self._screen_changed > _STUCK_SECONDS:
            return Status("waiting", detail=f"stuck at start-up, on: {question_on(self._screen)}")
        return Status("starting" if now - self._started < START_SECONDS else "unknown")
