"""Looking at an interactive runtime, and acting on each prompt that it takes."""

import os
import re
import signal
import time

from agenthome.project.agent import Agent
from agenthome.project.store import task_store
from agenthome.sessions import conversation, tmux
from agenthome.sessions.activity import Status
from agenthome.sessions.launch import Plan
from agenthome.sessions.process.sandbox import mounts
from agenthome.sessions.runtimes.definition import Adapter, Window
from agenthome.sessions.supervisor import tracker
from agenthome.sessions.supervisor.courier import Courier
from agenthome.util.text import now

_SUSPENDED = re.compile(r"(?i)suspended\W+run `fg`.*\s*.*\s*\Z")


class Watcher:
    def __init__(
        self, agent: Agent, plan: Plan, pane: tmux.Pane, adapter: Adapter, courier: Courier
    ) -> None:
        self._agent, self._plan, self._pane = agent, plan, pane
        self._adapter, self._courier = adapter, courier
        self._inbox = agent.inbox
        self._tracker = tracker.Tracker(plan.conversation, has_prompt=plan.has_prompt)
        self._started, self._looked = time.time(), 0.0
        self._prompts_seen = 0
        tracker.take_reports(self._inbox)  # An earlier run may have left some.

    def look(self, before: Status, if_older_than: float) -> Status:
        """The runtime's status. Its window is read only if that may have something new."""
        reports = tracker.take_reports(self._inbox)
        is_recent = time.time() - self._looked < if_older_than
        if is_recent and not reports and before.activity != "starting":
            return before
        for report in reports:
            self._tracker.add_report(report)
        status = self._read_window()
        if self._tracker.prompts_taken > self._prompts_seen:
            self._on_prompt(before)
            if status.activity == "idle":  # A whole turn has passed, so its idle time starts again.
                status = status.replace(since=now())
        # A runtime cannot resume a conversation that has had no prompt.
        if self._prompts_seen and self._tracker.conversation:
            conversation.remember(self._agent, self._tracker.conversation)
        if status.activity == "idle" and self._courier.is_stuck:
            detail = "it has not taken a message; see if its input box is free"
            return status.replace(detail=detail, failed=True)
        return status

    def _read_window(self) -> Status:
        self._looked = time.time()
        screen = tmux.read(self._pane) or tmux.Screen("", "", False)
        if _SUSPENDED.search(screen.text):
            os.killpg(0, signal.SIGCONT)  # After Ctrl-Z there is no shell here to do that.
        window = Window(
            title=screen.title,
            screen=screen.text,
            env=self._plan.command.env,
            cwd=self._plan.command.cwd,
            started=self._started,
            conversation=self._tracker.conversation,
            private_state=mounts.private_state(self._agent),
        )
        loading = self._adapter.resuming if self._plan.is_resumed else self._adapter.loading
        is_loading = bool(loading and re.search(loading, screen.text))
        return self._tracker.update(
            self._adapter.observe(window), screen.text, is_loading=is_loading
        )

    def _on_prompt(self, before: Status) -> None:
        self._prompts_seen = self._tracker.prompts_taken
        self._courier.confirm()
        if before.activity == "idle":  # A person may have answered a blocked agent in its window.
            task_store.unblock(self._agent, if_before=before.since)
