"""Finding out what an interactive runtime is doing, and acting on each prompt that it takes."""

import os
import re
import signal
import time
from contextlib import suppress

from agenthome.project.agent import Agent
from agenthome.project.site import Session
from agenthome.project.store import task_store
from agenthome.project.store.stored import Stored
from agenthome.sessions import conversation, tmux
from agenthome.sessions.runtimes import base, report_hook
from agenthome.sessions.runtimes.base import Adapter, Launch, Observation
from agenthome.sessions.supervisor.input_box import InputBox
from agenthome.util.text import now

# A runtime that has reported nothing, and whose screen has stood still this long, is stuck.
_STUCK_SECONDS = 6
START_SECONDS = 25
# A runtime looks idle before it takes its first prompt: for many seconds, on a busy machine.
_FIRST_PROMPT_SECONDS = 25
# After this long, a screen that seems to be loading is more likely one that we do not know.
_MAX_LOADING_SECONDS = 60
_MAX_REPORT_BYTES = 1 << 16
_SUSPENDED = re.compile(r"(?i)suspended\W+run `fg`.*\s*.*\s*\Z")

REPORT = Stored(report_hook.FILE, Observation, None)


class Watcher:
    def __init__(self, agent: Agent, launch: Launch, pane: tmux.PaneId, adapter: Adapter) -> None:
        self._agent, self._launch, self._pane, self._adapter = agent, launch, pane, adapter
        self.input_box = InputBox(agent, pane, adapter.input_prompt, launch.messages)
        self._tracker = Tracker(launch.conversation, has_prompt=launch.prompt is not None)
        self._looked = 0.0
        self._prompts_seen = 0
        self._take_reports()  # An earlier run may have left some.

    def look(self, before: Session, if_older_than: float) -> Session:
        """What the runtime is doing. Its window is read only if that may have something new."""
        reports = self._take_reports()
        is_recent = time.time() - self._looked < if_older_than
        if is_recent and not reports and before.activity != "starting":
            return before
        for report in reports:
            self._tracker.add_report(report)
        session = self._read_window()
        if self._tracker.prompts_taken > self._prompts_seen:
            self._prompts_seen = self._tracker.prompts_taken
            self.input_box.confirm()
            if before.activity == "idle":  # A person may have answered a blocked agent here.
                task_store.unblock(self._agent, if_before=before.since)
            if session.activity == "idle":  # A whole turn has passed, so its idle time starts anew.
                session = session.replace(since=now())
        # A runtime cannot resume a conversation that has had no prompt.
        if self._prompts_seen and self._tracker.conversation:
            conversation.remember(self._agent, self._tracker.conversation)
        if session.activity == "idle" and self.input_box.is_stuck:
            detail = "it has not taken a message; see if its input box is free"
            return session.replace(detail=detail, failed=True)
        return session

    def _take_reports(self) -> list[Observation]:
        reports: list[Observation | None] = []
        for file in sorted(self._agent.inbox.glob(report_hook.FILE.format("*"))):
            with suppress(OSError):  # The agent can write anything here.
                if file.stat().st_size < _MAX_REPORT_BYTES:
                    reports.append(REPORT.read(file))
            with suppress(OSError):
                file.unlink()
        return list(filter(None, reports))

    def _read_window(self) -> Session:
        self._looked = time.time()
        shown = tmux.read(self._pane) or tmux.PaneContent("", "", False)
        if _SUSPENDED.search(shown.text):
            os.killpg(0, signal.SIGCONT)  # After Ctrl-Z there is no shell here to do that.
        launch = self._launch.replace(conversation=self._tracker.conversation)
        observed = self._adapter.observe(self._agent, launch, shown.title, shown.text)
        loading = self._adapter.resuming if launch.is_resumed else self._adapter.loading
        is_loading = bool(loading and re.search(loading, shown.text))
        return self._tracker.update(observed, shown.text, is_loading=is_loading)


class Tracker:
    """Works out the activity from the hooks' reports, the adapter's answer and the screen."""

    def __init__(self, conversation: str | None, *, has_prompt: bool) -> None:
        self.conversation = conversation
        self.prompts_taken = 0
        """Goes up, by at least one, when the runtime takes a prompt."""
        self._has_prompt = has_prompt
        self._report: Observation | None = None
        self._was_idle = True
        self._last_prompt = time.time()  # A resumed conversation has earlier ones.
        self._screen = ""
        self._started = self._screen_changed = time.monotonic()
        self._loading_since = self._loaded_at = 0.0
        """Both are 0 until the runtime has given its first sign."""

    def add_report(self, report: Observation) -> None:
        self._report = report
        self.conversation = report.conversation or self.conversation
        self.prompts_taken += report.took_prompt

    def update(
        self, observed: Observation | None, screen: str, *, is_loading: bool = False
    ) -> Session:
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
            return Session("unknown") if self._loading_since else self._before_any_sign(now)
        # A dialog holds up the loading and the first prompt, so that time does not count.
        if not self._loading_since or source.activity == "waiting":
            self._loading_since = self._loaded_at = now
        is_loading = is_loading and now - self._loading_since < _MAX_LOADING_SECONDS
        if is_loading:
            self._loaded_at = now
        is_prompt_due = self._has_prompt and now - self._loaded_at < _FIRST_PROMPT_SECONDS
        if source.activity == "idle" and not self.prompts_taken and (is_loading or is_prompt_due):
            return Session("starting")
        report = self._report if self._report and self._report.activity == source.activity else None
        detail = source.detail or (report.detail if report else None)
        if source.activity == "waiting":
            detail = detail or base.question_on(screen)
        failed = source.failed or bool(report and report.failed)
        return Session(source.activity, detail=detail or None, failed=failed)

    def _shows_new_prompt(self, observed: Observation) -> bool:
        has_moved = observed.activity == "working" or observed.last_prompt > self._last_prompt
        return self._was_idle and has_moved

    def _before_any_sign(self, now: float) -> Session:
        if self._screen.strip() and now - self._screen_changed > _STUCK_SECONDS:
            question = base.question_on(self._screen)
            return Session("waiting", detail=f"stuck at start-up, on: {question}")
        return Session("starting" if now - self._started < START_SECONDS else "unknown")
