"""The selected agent's output, diff, task and report."""

import threading
import time
from bisect import bisect
from collections.abc import Callable, Sequence
from enum import Enum
from itertools import accumulate, islice

from agenthome.cli import diff_views, task_views
from agenthome.cli.formatting import Span
from agenthome.errors import AgenthomeError, disk_errors, short_list
from agenthome.results.agents import AgentSummary
from agenthome.results.backlog import ListedTask
from agenthome.team import Team
from agenthome.util import files, parallel
from agenthome.util.text import count, cut
from agenthome.util.value import Value

# Wrapping more than this would make the screen pause.
_MAX_OUTPUT_LINES, _MAX_LINES, _MAX_LINE_LENGTH, _MAX_LENGTH = 500, 3000, 1000, 150_000
_SECONDS_TO_SETTLE, _SECONDS_TO_BE_QUIET = 0.1, 10
_LIVE_PAUSE, _QUIET_PAUSE = 0.5, 1.5
_BUSY = ("starting", "working")
_DIFF_STYLES = {"meta": "bold", "frag": "cyan", "old": "red", "new": "green", "commit": "yellow"}


class Tab(Enum):
    OUTPUT = "Output"
    DIFF = "Diff"
    TASK = "Task"
    REPORT = "Report"


class Subject(Value):
    agent: AgentSummary
    task: ListedTask | None


class Content(Value):
    lines: Sequence[Span]
    commit: str | None = None
    """For a diff, the commit that it shows."""


def subject_of(agent: AgentSummary, tasks: Sequence[ListedTask]) -> Subject:
    """An earlier agent may have had the same name, so only the latest task counts."""
    started = {a.started: task for task in tasks for a in task.history if a.agent == agent.name}
    return Subject(agent, started[max(started)] if started and agent.task else None)


class Feed:
    """Loads one pane of one agent again and again, in a thread, since a host may not answer."""

    def __init__(
        self, team: Team, tab: Tab, subject: Subject, on_change: Callable[[], object]
    ) -> None:
        self.tab, self.subject, self.content = tab, subject, _nothing("Loading…")
        self.name, self._team, self._on_change = subject.agent.name, team, on_change
        self._wake, self._is_closed = threading.Event(), False
        parallel.in_thread(self._run)

    def update(self, subject: Subject) -> None:
        if subject != self.subject:
            self.subject = subject
            self._wake.set()

    def close(self) -> None:
        self._is_closed = True
        self._wake.set()

    def _run(self) -> None:
        time.sleep(_SECONDS_TO_SETTLE)  # The selection may only be passing through.
        changed_at = time.monotonic()
        while not self._is_closed:
            self._wake.clear()
            start = time.monotonic()
            if (content := self._load()) != self.content:
                self.content, changed_at = content, start
                self._on_change()
            self._wake.wait(self._pause(time.monotonic() - start, time.monotonic() - changed_at))

    def _pause(self, took: float, unchanged_for: float) -> float:
        """A change in the agent's row ends the pause, so quiet output needs few looks."""
        if self.tab is not Tab.OUTPUT:
            return max(_QUIET_PAUSE, 10 * took)
        is_live = self.subject.agent.activity in _BUSY or unchanged_for < _SECONDS_TO_BE_QUIET
        if is_live:
            return max(_LIVE_PAUSE, 3 * took)
        return max(_QUIET_PAUSE, min(500 * took, 5), 10 * took)

    def _load(self) -> Content:
        try:
            with disk_errors():
                return _LOADERS[self.tab](self._team, self.subject)
        except AgenthomeError as error:
            return Content([(error.message, "red"), (error.hint, "")])


def _output(team: Team, subject: Subject) -> Content:
    lines = team.logs(subject.agent.name).rstrip().split("\n")[-_MAX_OUTPUT_LINES:]
    if lines == [""]:
        return _nothing("It has printed nothing, or has not been started.")
    return Content([(line, "") for line in reversed(_that_fit(lines[::-1]))])


def _diff(team: Team, subject: Subject) -> Content:
    diff = team.diff(subject.agent.name)
    head = [(f"Commit {diff.commit[:10]} would change {count(len(diff.paths), 'path')}.", "bold")]
    if diff.conflicts:
        paths = short_list(diff.conflicts)
        head += [(f"It conflicts in {paths}, so this is not the merge.", "red")]
    if diff.uncommitted_paths:
        head += [
            (f"Also shown: {count(len(diff.uncommitted_paths), 'uncommitted path')}.", "yellow")
        ]
    lines = list(islice(diff_views.patch_lines(diff_views.patch(diff)), _MAX_LINES + 1))
    texts = ["".join(text for text, _ in line) for line in lines]
    shown = _that_fit(texts)
    rest = f"This is cut short. `agenthome diff {diff.agent}` has all of it."
    warning = [] if shown == texts else [(rest, "bold red")]
    body = [
        (text, _DIFF_STYLES.get(line[0][1], "")) for text, line in zip(shown, lines, strict=False)
    ]
    return Content([*head, *warning, *body, *warning], diff.commit)


def _task(team: Team, subject: Subject) -> Content:
    return Content(task_lines(subject.task)) if subject.task else _nothing("It has no task.")


def task_lines(task: ListedTask) -> list[Span]:
    first, *rest = task_views.details(task)
    return [(first, "bold"), *((line, "") for line in _that_fit(rest))]


def _report(team: Team, subject: Subject) -> Content:
    attempts = subject.task.history if subject.task else ()
    paths = [a.report for a in attempts if a.report and a.agent == subject.agent.name]
    text = (files.read(paths[-1]) or b"").decode(errors="replace") if paths else ""
    if not text:
        return _nothing("Its work has not been verified yet.")
    lines = (line for line in _that_fit(text.split("\n")) if not line.startswith("```"))
    return Content([(line, "bold" if line.startswith("#") else "") for line in lines])


def _that_fit(lines: list[str]) -> list[str]:
    short = [cut(line, _MAX_LINE_LENGTH) for line in lines[:_MAX_LINES]]
    return short[: bisect(list(accumulate(map(len, short))), _MAX_LENGTH)]


def _nothing(why: str) -> Content:
    return Content([(why, "dim")])


_LOADERS = {Tab.OUTPUT: _output, Tab.DIFF: _diff, Tab.TASK: _task, Tab.REPORT: _report}
