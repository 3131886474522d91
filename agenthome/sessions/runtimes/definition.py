"""What agenthome needs to know about a runtime."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from agenthome.project.store import identity
from agenthome.project.task import Usage
from agenthome.results.agents import Activity
from agenthome.sessions.runtimes.allowed import Allowed
from agenthome.util.value import Value

# For runtimes that can use any provider's models.
PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")


class Start(Value):
    """One start of one agent, for a runtime to turn into a command line."""

    command: tuple[str, ...]
    env: Mapping[str, str]
    home: Path
    cwd: Path
    root: Path
    """The main checkout, or the team's folder if there is none."""
    allowed: Allowed
    prompt: str | None
    conversation: str | None
    """The conversation to continue. None starts a new one."""
    headless: bool

    @property
    def folder(self) -> Path:
        """Where the files that configure the runtime go."""
        return self.home / identity.RUNTIME


class Launch(Value):
    """What to add to a runtime's command and environment, and the files that those refer to."""

    args: list[str]
    env: dict[str, str] = {}
    files: dict[Path, str] = {}
    notes: tuple[str, ...] = ()
    conversation: str | None = None
    """The conversation's id, for a runtime that is told it and does not report it."""


class Window(Value):
    """What is known of a running runtime, for asking it what it is doing."""

    title: str
    screen: str
    env: Mapping[str, str]
    cwd: Path
    started: float
    conversation: str | None
    private_state: Path
    """Where the runtime's `private_state` really is, if it runs in a sandbox."""


class Observation(Value):
    """What a runtime says that it is doing."""

    activity: Activity
    detail: str | None = None
    conversation: str | None = None
    last_prompt: float = 0
    """When it last took one. If this moves while it seems idle, a turn passed between looks."""
    failed: bool = False


class Output(Value):
    """One thing that a headless run reported."""

    text: str = ""
    conversation: str | None = None
    usage: Usage | None = None
    denied: str | None = None
    """A tool call that was refused for lack of a permission."""
    error: str | None = None


class Adapter(Value):
    """How to configure a built-in runtime, and how to read it."""

    launch: Callable[[Start], Launch]
    read_output: Callable[[dict[str, Any]], Iterable[Output]]
    """Reads one line of a headless run's JSON."""
    input_prompt: str
    """A pattern for what stands on the screen to the left of an empty input box."""
    observe: Callable[[Window], Observation | None] = lambda window: None
    """Asks the runtime itself. Its answer overrides what its hooks have reported."""
    loading: str | None = None
    """A pattern for its screen while it already says that it is idle, but takes no input yet."""
    resuming: str | None = None
    """Replaces `loading` in a resume. If it is set, the first prompt of a resume is typed."""
    usage_is_running_total: bool = False
    """Whether a resumed run's usage includes the conversation's earlier runs."""
    reports_cost: bool = False
    start_race: tuple[str, ...] = ()
    """What it may print when it exits because another copy of it was starting at the same time."""


class Runtime(Value):
    command: tuple[str, ...]
    prompt: tuple[str, ...] = ("{prompt}",)
    """Added to the command when there is a task, unless the adapter builds the command line."""
    env: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    """The paths that the runtime must be able to write in a sandbox. Folders end in a slash."""
    private_state: tuple[str, ...] = ()
    """Folders whose files are named by process id. Sandboxes repeat ids, so each gets its own."""
    adapter: Adapter | None = None
    """None for a command that agenthome only starts, and cannot read."""
    starts_in_worktree: bool = False

    @property
    def takes_prompt(self) -> bool:
        return bool(self.prompt)


def command_line(runtime: Runtime, home: str, prompt: str | None) -> list[str]:
    words = runtime.command if "{prompt}" in runtime.command else runtime.command + runtime.prompt
    if prompt is None:
        words = tuple(word for word in runtime.command if word != "{prompt}")
    values = {"{home}": home, "{prompt}": prompt, "{shell}": os.environ.get("SHELL") or "/bin/sh"}
    return [values.get(word) or word for word in words]


def option(flag: str, value: str | None) -> list[str]:
    """A flag with its value, or nothing if there is no value."""
    return [] if value is None else [flag, value]
