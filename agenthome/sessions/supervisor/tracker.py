"""Working out an interactive runtime's activity from its hooks, its own status and its screen."""

import time
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.project.store import jsonfile
from agenthome.results.agents import Activity
from agenthome.sessions.activity import Status
from agenthome.sessions.runtimes import report_hook
from agenthome.sessions.runtimes.definition import Observation
from agenthome.sessions.runtimes.screen import question_on
from agenthome.util.value import Value

# A runtime that has reported nothing, and whose screen has stood still this long, is stuck.
_STUCK_SECONDS = 6
START_SECONDS = 25
# A runtime looks idle before it takes its first prompt: for many seconds, on a busy machine.
_FIRST_PROMPT_SECONDS = 25
# After this long, a screen that seems to be loading is more likely one that we do not know.
_MAX_LOADING_SECONDS = 60


class Report(Value):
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
        self._was_idle = True
        self._last_prompt = time.time()  # A resumed conversation has earlier ones.
        self._screen = ""
        self._started = self._screen_changed = time.monotonic()
        self._loading_since = self._loaded_at = 0.0
        """Both are 0 until the runtime has given its first sign."""

    def add_report(self, report: Report) -> None:
        self._report = report
        self.conversation = report.conversation or self.conversation
        self.prompts_taken += report.took_prompt

    def update(
        self, observed: Observation | None, screen: str, *, is_loading: bool = False
    ) -> Status:
        now = time.monotonic()
        if screen != self._screen:
            self._screen, self._screen_changed = screen, now
        if observed:
            self.conversation = observed.conversation or self.conversation
            self.prompts_taken += self._shows_new_prompt(observed)
            self._was_idle = observed.activity == "idle"
            self._last_prompt = max(self._last_prompt, observed.last_prompt)
        source = observed or self._report
        if source is None:
            return Status("unknown") if self._loading_since else self._before_any_sign(now)
        # A dialog holds up the loading and the first prompt, so that time does not count.
        if not self._loading_since or source.activity == "waiting":
            self._loading_since = self._loaded_at = now
        is_loading = is_loading and now - self._loading_since < _MAX_LOADING_SECONDS
        if is_loading:
            self._loaded_at = now
        is_prompt_due = self._has_prompt and now - self._loaded_at < _FIRST_PROMPT_SECONDS
        if source.activity == "idle" and not self.prompts_taken and (is_loading or is_prompt_due):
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
        has_moved = observed.activity == "working" or observed.last_prompt > self._last_prompt
        return self._was_idle and has_moved

    def _before_any_sign(self, now: float) -> Status:
        if self._screen.strip() and now - self._screen_changed > _STUCK_SECONDS:
            return Status("waiting", detail=f"stuck at start-up, on: {question_on(self._screen)}")
        return Status("starting" if now - self._started < START_SECONDS else "unknown")
