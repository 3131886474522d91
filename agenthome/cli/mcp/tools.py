"""The tools, and which of them a caller is offered.

There is no tool for `trust`, `gc`, `uninstall`, `host write-off`, `exec` or changing a secret.
Those approve commands, destroy work, or would put a secret in a model's conversation. `attach` and
`open` need a terminal.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from agenthome.cli import diff_views, verdicts
from agenthome.errors import AgenthomeError
from agenthome.project.config import schema
from agenthome.results.agents import LoggedEvent
from agenthome.results.diff import Diff
from agenthome.results.tasks import Waited
from agenthome.team import Team
from agenthome.util.value import Value

# A model pays for all that it is sent.
_MAX_TEXT = 50_000


class Effect(Enum):
    READS = auto()
    ADDS = auto()
    DESTROYS = auto()
    """It moves main, pushes, stops or removes something, or overwrites it."""


class Tool(Value):
    name: str
    method: Callable[..., object]
    """Its signature gives the schemas, and its docstring the description."""
    effect: Effect
    action: str | None = None
    """What the table of permissions must allow."""
    key: str | None = None
    """The key for a result that is not an object, as in the command's JSON."""
    verdict: Callable[[Any], AgenthomeError | None] = lambda result: None
    uses_network: bool = False
    is_for_agents: bool = False

    @property
    def can_name_caller(self) -> bool:
        return bool({"name", "names"} & inspect.signature(self.method).parameters.keys())


def _events(team: Team, agent: str | None = None, last: int = 50) -> list[LoggedEvent]:
    """The latest events, oldest first."""
    return team.events(agent, last=last)


def _logs(team: Team, name: str, last: int = 200) -> str:
    """The last lines that the agent's window shows, or last showed."""
    lines = team.logs(name).splitlines(keepends=True)
    return "".join(lines[max(0, len(lines) - last) :])[-_MAX_TEXT:]


def _diff(team: Team, name: str, offset: int = 0) -> Diff:
    """What the agent's work would change on main, committed or not. A long patch comes in parts."""
    diff, end = team.diff(name), offset + _MAX_TEXT
    patch = diff_views.patch(diff)
    rest = f"\n[The patch goes on. Call again with offset={end}.]" if patch[end:] else ""
    return replace(diff, patch=patch[offset:end] + rest, uncommitted_patch="")


def _wait(team: Team, names: list[str], any: bool = False, timeout: float | None = None) -> Waited:
    """Wait until all these agents have delivered or, with `any`, until the first has.

    The wait also ends if one is blocked, or has stopped without delivering.
    """
    result = team.wait(names, any=any, timeout=timeout)
    if error := verdicts.of_wait(result, team, any_one=any):
        error.details |= schema.to_json_data(result)
        raise error
    return result


_READS, _ADDS, _DESTROYS = Effect

TOOLS = (
    Tool("whoami", Team.whoami, _READS, is_for_agents=True),
    Tool("new", Team.new, _ADDS, "assign", uses_network=True),
    Tool("team_list", Team.agents, _READS, key="agents"),
    Tool("team_path", Team.path, _READS, key="path"),
    Tool("team_logs", _logs, _READS, key="output"),
    Tool("team_add", Team.add_many, _ADDS, key="agents"),
    Tool("team_adopt", Team.adopt, _ADDS, "adopt"),
    Tool("team_create", Team.create, _ADDS, key="agents"),
    Tool("team_up", Team.up, _ADDS, "run_as", "agents"),
    Tool("team_down", Team.down, _DESTROYS, "stop", "agents"),
    Tool("team_refresh", Team.refresh, _DESTROYS, key="agents"),
    Tool("team_retire", Team.retire_many, _DESTROYS, "retire", "agents"),
    Tool("team_retire_all", Team.retire_all, _DESTROYS, "retire", "agents"),
    Tool("team_restore", Team.restore, _ADDS),
    Tool("checkpoints", Team.checkpoints, _READS, key="checkpoints"),
    Tool("rewind", Team.rewind, _DESTROYS, "rewind"),
    Tool("send", Team.send, _ADDS, "send"),
    Tool("task_assign", Team.assign, _ADDS, "assign"),
    Tool("task_cancel", Team.cancel, _DESTROYS, "assign", "cancelled"),
    Tool("task_done", Team.done, _ADDS, is_for_agents=True),
    Tool("task_block", Team.block, _ADDS, is_for_agents=True),
    Tool("task_wait", _wait, _READS),
    Tool("task_verify", Team.verify, _ADDS, "verify", verdict=verdicts.of_report),
    Tool("task_add", Team.add_task, _ADDS, "edit_backlog"),
    Tool("task_import", Team.import_tasks, _ADDS, "edit_backlog"),
    Tool("task_import_issues", Team.import_issues, _ADDS, "edit_backlog", uses_network=True),
    Tool("task_list", Team.tasks, _READS, key="tasks"),
    Tool("task_show", Team.task, _READS),
    Tool("task_retry", Team.retry_task, _DESTROYS, "edit_backlog"),
    Tool("task_drop", Team.drop_task, _DESTROYS, "edit_backlog"),
    Tool("task_close", Team.close_task, _DESTROYS, "edit_backlog"),
    Tool("report", Team.report, _READS),
    Tool("run", Team.run, _DESTROYS, "run", verdict=verdicts.of_run, uses_network=True),
    Tool("lease_check", Team.check_lease, _READS, verdict=verdicts.of_lease),
    Tool("lease_reset", Team.reset_lease, _DESTROYS, "reset"),
    Tool("conflicts", Team.conflicts, _READS, key="conflicts", verdict=verdicts.of_conflicts),
    Tool("sync", Team.sync, _ADDS, "sync"),
    Tool("sync_all", Team.sync_all, _ADDS, "sync", "synced"),
    Tool("diff", _diff, _READS),
    Tool("review_request", Team.request_review, _ADDS, "request_review"),
    Tool("review_approve", Team.approve, _ADDS),
    Tool("review_reject", Team.reject, _ADDS),
    Tool("land", Team.land, _DESTROYS, "land"),
    Tool("land_many", Team.land_many, _DESTROYS, "land", verdict=verdicts.of_batch),
    Tool("revert", Team.revert, _DESTROYS, "revert", uses_network=True),
    Tool("submit", Team.submit, _DESTROYS, "submit", uses_network=True),
    Tool("pull", Team.pull, _DESTROYS, "pull", uses_network=True),
    Tool("access", Team.access, _DESTROYS, "run_as", verdict=verdicts.of_access, uses_network=True),
    Tool("events", _events, _READS, key="events"),
    Tool("doctor", Team.doctor, _ADDS, verdict=verdicts.of_diagnosis),
    Tool("secret_list", Team.secrets, _READS, key="secrets"),
    Tool("blueprint_list", Team.blueprints, _READS, key="blueprints"),
    Tool("host_list", Team.hosts, _READS, key="hosts"),
    Tool(
        "host_check",
        Team.check_host,
        _ADDS,
        "manage_hosts",
        verdict=verdicts.of_host,
        uses_network=True,
    ),
)
BY_NAME = {tool.name: tool for tool in TOOLS}


def offered(team: Team, caller: str | None) -> list[Tool]:
    """`caller` is the agent that the server runs as. A tool that it may use on itself counts."""

    def is_offered(tool: Tool) -> bool:
        if tool.is_for_agents:
            return caller is not None
        target = caller if caller and tool.can_name_caller else ""
        return tool.action is None or team.allows(tool.action, target)

    return list(filter(is_offered, TOOLS))


def use(team: Team, name: str, arguments: Mapping[str, object]) -> dict[str, Any]:
    """The tool's result, as JSON data. A check that did not pass has its error in it too."""
    tool = BY_NAME[name]
    result = tool.method(team, **arguments)
    data: dict[str, Any] = schema.to_json_data({tool.key: result} if tool.key else result)
    data |= {flag: True for flag in ("dry_run", "check_only") if arguments.get(flag)}
    error = tool.verdict(result)
    return data | (failure(error) if error else {"ok": True})


def description(tool: Tool) -> str:
    """Its method's docstring, with each method that this names given as its tool."""
    names = {other.method.__name__: other.name for other in TOOLS}
    text = inspect.getdoc(tool.method) or ""
    return re.sub(r"(?<=as in `)\w+", lambda word: names.get(word[0], word[0]), text)


def failure(error: AgenthomeError) -> dict[str, Any]:
    details = schema.to_json_data(error.details)
    return {"ok": False, "error": {**error.as_data(), "details": details}}
