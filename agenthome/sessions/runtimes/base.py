"""What a runtime's module defines, and the helpers that those modules share.

To add a runtime, write a module here that sets `RUNTIME`, and add its name to `registry.py`.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from agenthome.errors import InputError
from agenthome.project.agent import Agent
from agenthome.project.config import load
from agenthome.project.locate import Place
from agenthome.project.site import Outage, OutageCause
from agenthome.project.store import identity
from agenthome.project.store.records import Record
from agenthome.project.task import Usage
from agenthome.results import Activity
from agenthome.results.agents import Command
from agenthome.util import files
from agenthome.util.value import Value

# For runtimes that can use any provider's models.
PROVIDER_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")
# How the names of the variables start that Google Cloud's libraries read.
GOOGLE_CLOUD = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_", "GCLOUD_PROJECT", "CLOUDSDK_")
SECONDS_TO_NAME_ACCOUNT = 5

ConfinedBy = Literal["runtime", "agenthome", "host"]
"""Whose sandbox holds an agent's commands. A container or a Pod is one in itself."""

_DIALOG_LINES = 16
_TRANSCRIPT_END_BYTES = 1 << 20


class LaunchMode(Value):
    """How to start an agent."""

    headless: bool = False
    resume: bool = False
    unattended: bool = False
    """Set by `run`, which deals with an agent that stops, so that no person is called for it."""
    timeout: float | None = None
    """After this many seconds, the supervisor stops the runtime and all that it has started."""


class Launch(Value):
    """One start of one agent. An adapter adds to its command, and the supervisor runs it."""

    place: Place
    record: Record
    mode: LaunchMode
    command: Command
    lead_env: dict[str, str]
    """The variables of whoever ran `team up` that the agent or a hook may get."""
    has_adapter: bool
    prompt: str | None
    messages: tuple[str, ...]
    """The ids of the queued messages that are in the prompt."""
    conversation: str | None
    is_resumed: bool
    time: float
    confined_by: ConfinedBy | None = None
    """None if the runtime is to ask as it usually does."""
    has_git_view: bool = False
    """Whether the runtime sees the git dir as `confinement/git_view.py` describes."""
    relay_env: dict[str, str] | None = None
    """If the supervisor is to run the agent's `agenthome` commands, their environment."""
    model: str | None = None
    """For the adapter to pass. None if the user's own command has it."""

    def __repr__(self) -> str:
        return f"<Launch of {self.record.name}>"  # Its variables hold keys.

    def adding(self, args: Iterable[str], env: Mapping[str, str] = {}) -> "Launch":
        argv, env = (*self.command.argv, *args), {**self.command.env, **env}
        return self.replace(command=Command(argv, self.command.cwd, env))


class Observation(Value):
    """What an interactive runtime is doing, as its hook reports it or its adapter sees it."""

    activity: Activity
    detail: str | None = None
    conversation: str | None = None
    failed: bool = False
    took_prompt: bool = False
    last_prompt: float = 0
    """When it last took one. This shows a prompt even if no look finds it working."""


class RunEvent(Value):
    """One thing that a headless run reported."""

    text: str = ""
    conversation: str | None = None
    usage: Usage | None = None
    call: str | None = None
    """The id of a tool call, which `text` describes, or which printed `output`."""
    output: str | None = None
    denied: str | None = None
    """A tool call that was refused for lack of a permission."""
    error: str | None = None
    outage: Outage | None = None
    turn: Literal["going", "over"] | None = None
    """`going` also says that any earlier error is past."""
    payer: str | None = None
    """The runtime's word for what pays from here on, which `Adapter.is_subscription` reads."""


class Counted(Value):
    """The usage in one entry of a transcript."""

    usage: Usage
    answer: str | None = None
    """The id of the model's answer that used it. None for a total, such as a turn ends with."""


class Transcripts(Value):
    """The files in which a runtime records a conversation, with a JSON object on each line."""

    find: Callable[[Command, str], Iterable[Path]]
    """Gets the conversation's id. Its subagents' files come first."""
    read: Callable[[dict[str, Any]], Counted | None]


class Account(Value):
    """What pays for a runtime's work."""

    name: str
    """Words for a person, with no secret in them."""
    is_subscription: bool = False


SIGNED_OUT = Account("no account")


class OwnSandbox(Value):
    """The sandbox in which a runtime runs its commands."""

    needs_on_linux: tuple[str, ...]
    """The programs that must be installed besides bubblewrap."""
    read_only_run: tuple[str, ...] = ()
    """The arguments with which it runs a command there, if it can do that without a model."""


class Adapter(Value):
    """How to configure a built-in runtime, and how to read it."""

    configure: Callable[[Agent, Launch], Launch]
    """Writes the runtime's files in the home, and adds the flags and the prompt."""
    read_event: Callable[[dict[str, Any]], Iterable[RunEvent]]
    """Reads one line of a headless run's JSON."""
    input_prompt: str
    """A pattern for what stands on the screen to the left of an empty input box."""
    observe: Callable[[Agent, Launch, str, str], Observation | None] = lambda *_: None
    """Also gets the window's title and text. Its answer overrides what the hooks have reported."""
    loading: str | None = None
    """A pattern for its screen while it already says that it is idle, but takes no input yet."""
    resuming: str | None = None
    """Replaces `loading` in a resume. If it is set, the first prompt of a resume is typed."""
    usage_is_running_total: bool = False
    """Whether a resumed run's usage includes the conversation's earlier runs."""
    transcripts: Transcripts | None = None
    """Where to read the usage meanwhile, if a run reports that only at the end of a turn."""
    reports_cost: bool = False
    own_sandbox: OwnSandbox | None = None
    """Without one, an unattended launch goes in agenthome's sandbox."""
    start_race: tuple[str, ...] = ()
    """What it may print when it exits because another copy of it was starting at the same time."""
    outage_statuses: Mapping[int, OutageCause] = {}
    """The exit statuses by which it tells of an outage."""
    find_account: Callable[[Command], Account | None] | None = None
    """Gets the runtime's program, with an agent's variables. It answers None when in doubt."""
    sign_in: str | None = None
    """The command with which a person signs in."""
    is_subscription: Callable[[Command, str], bool] = lambda *_: False
    """Whether a run with this `payer` reports a list price, which nobody is billed."""


class Runtime(Value):
    command: tuple[str, ...]
    prompt: tuple[str, ...] = ("{prompt}",)
    """Added to the command when there is a task, unless the adapter builds the command line."""
    model_flag: str | None = "--model"
    """The option that takes the model. An adapter puts it in its place by itself."""
    env: tuple[str, ...] = ()
    """Patterns for the variables that it gets. `!NAME` withholds one, whatever else matches it."""
    account_env: Callable[[Path], Iterable[str]] = lambda _: ()
    """More of those, which depend on the user's account. It gets the project's folder."""
    state: tuple[str, ...] = ()
    """The paths that the runtime must be able to write in a sandbox. Folders end in a slash."""
    private_state: tuple[str, ...] = ()
    """Folders whose files are named by process id. Sandboxes repeat ids, so each gets its own."""
    adapter: Adapter | None = None
    """None for a command that agenthome only starts, and cannot read."""
    starts_in_worktree: bool = True

    @property
    def takes_prompt(self) -> bool:
        return bool(self.prompt)

    @property
    def reports_cost(self) -> bool:
        return self.adapter is not None and self.adapter.reports_cost

    @property
    def reports_tokens(self) -> bool:
        """Every adapter reads them from a headless run."""
        return self.adapter is not None


def option(flag: str, value: str | None) -> list[str]:
    """A flag with its value, or nothing if there is no value."""
    return [] if value is None else [flag, value]


def is_on(env: Mapping[str, str], name: str) -> bool:
    return env.get(name, "").strip().lower() in ("1", "true", "yes", "on")


def read_config(path: Path) -> dict[str, Any]:
    """One of the user's files for a runtime. If it is invalid, the runtime says why."""
    try:
        return dict(load.read(path))
    except InputError:
        return {}


def write_config(agent: Agent, name: str, text: str) -> Path:
    """Write one of the files in the home that configure the runtime."""
    path = agent.home / identity.RUNTIME / name
    files.write(path, text)
    return path


def toml(value: object) -> str:
    """An inline TOML value. Only tables are written differently from JSON."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{toml(key)}={toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def private_state(agent: Agent) -> Path:
    """Where the runtime's `private_state` really is, if it runs in a sandbox."""
    return agent.state_folder / "runtime"


def question_on(screen: str) -> str:
    """The last question on a screen, with the command that it is about."""
    lines = [line.strip(" │┃") for line in screen.splitlines() if re.search(r"\w", line)]
    for number in reversed(range(len(lines))[-_DIALOG_LINES:]):
        if question := re.match(r"[A-Z].{10,}?\?(?= |$)", lines[number]):
            # Codex puts a command below its question, and Gemini CLI above.
            below = [line for line in lines[number:] if line.startswith("$ ")]
            above = [line[2:] for line in lines[:number] if line.startswith("? ")]
            return " ".join([question[0], *above[-1:], *below[:1]])
    return "a dialog is open"


def end_of_transcript(path: Path) -> str:
    """The end of a conversation's file, which grows to many megabytes and is read at each look."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TRANSCRIPT_END_BYTES))
        return file.read().decode(errors="replace")


def time_of_last(entry: str, transcript: str) -> float:
    """The time of the last such entry, or 0. `entry` is a pattern for what follows a timestamp."""
    stamps = re.findall(rf'"timestamp":"(\d{{4}}-[-\dT:.]+Z)"{entry}', transcript)
    return datetime.fromisoformat(stamps[-1]).timestamp() if stamps else 0
