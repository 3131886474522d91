"""Who is running a command, and what they may do. What is not listed here is open to everyone.

This only prevents accidents. An agent can pose as a person by changing its folder and environment.
"""

import os
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from agenthome.errors import InputError, RefusedError, did_you_mean
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity, records
from agenthome.util.value import Value

# Claude Code, Codex, Gemini CLI, opencode and pi set these for the commands that they run.
_RUNTIMES_SET = ("CLAUDECODE", "CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "PI_CODING_AGENT")


class Caller(Value):
    agent: Agent | None
    """The agent whose environment the command has, or whose home it runs in. Otherwise None."""
    has_agent_env: bool
    """False for a process that is only inside an agent's home, which may be a person's shell."""
    homes: tuple[Path, ...]
    """Every home that the caller may be acting from, the most certain first."""


class Who(Enum):
    PERSON = "a person"
    LEAD = "a person or a tracks_main agent"
    LEAD_OR_SELF = "that agent, a person or a tracks_main agent"


class _Rule(NamedTuple):
    description: str
    who: Who
    home_counts: bool = False
    """Whether a caller counts as an agent just by being inside that agent's home."""


class Permission(Enum):
    TRUST = _Rule("approve a project's commands", Who.PERSON, home_counts=True)
    LAND = _Rule("land", Who.LEAD, home_counts=True)
    REVERT = _Rule("take work off main", Who.LEAD, home_counts=True)
    SKIP_CHECK = _Rule("go without land.check", Who.PERSON, home_counts=True)
    SUBMIT = _Rule("push work or open pull requests", Who.LEAD, home_counts=True)
    PULL = _Rule("move main", Who.LEAD, home_counts=True)
    RUN = _Rule("run the backlog", Who.LEAD, home_counts=True)
    REQUEST_REVIEW = _Rule("request reviews", Who.LEAD)
    REVIEW_UNASKED = _Rule("review work that it was not asked to", Who.LEAD, home_counts=True)
    EDIT_BACKLOG = _Rule("change the backlog", Who.LEAD)
    MANAGE_HOSTS = _Rule("use other machines", Who.LEAD)
    RETIRE = _Rule("retire agents", Who.LEAD)
    ADOPT = _Rule("adopt worktrees", Who.LEAD)
    UNINSTALL = _Rule("uninstall agenthome", Who.PERSON, home_counts=True)
    GC = _Rule("destroy saved work", Who.LEAD)
    ASSIGN = _Rule("assign or cancel tasks", Who.LEAD)
    DETECT = _Rule("change the project's settings", Who.LEAD)
    SEND = _Rule("send messages", Who.LEAD)
    EDIT_SECRETS = _Rule("change secrets", Who.LEAD)
    RUN_AS = _Rule("act as another agent", Who.LEAD_OR_SELF)
    STOP = _Rule("stop another agent", Who.LEAD_OR_SELF)
    SYNC = _Rule("sync another agent", Who.LEAD_OR_SELF)
    RESET = _Rule("reset another agent", Who.LEAD_OR_SELF)
    REWIND = _Rule("rewind another agent", Who.LEAD_OR_SELF)
    SIGNAL = _Rule("signal for another agent", Who.LEAD_OR_SELF)
    # These two run commands with the other agent's secrets.
    VERIFY = _Rule("verify another agent's task", Who.LEAD_OR_SELF)
    RESUME = _Rule("finish adding or restoring another agent", Who.LEAD_OR_SELF)


def identify_caller(context: Context) -> Caller:
    place = context.place
    from_env = os.environ.get("AGENTHOME_HOME")
    candidates = [Path(from_env) if from_env else None, place.home]
    with suppress(OSError):
        candidates.append(identity.enclosing_home(Path.cwd()))
        # `work-main` is a link out of the home, so only the shell's `PWD` still shows the home.
        if os.path.samefile(pwd := os.environ.get("PWD", ""), os.curdir):
            candidates.append(identity.enclosing_home(Path(pwd)))
    homes = tuple(home.resolve() for home in candidates if home)
    owners = (owner for owner in map(identity.read, homes) if owner and owner.store == place.store)
    owner, own = next(owners, None), identity.in_environment()
    if owner and own and own.store != owner.store and records.exists(own.store, own.name):
        message = f"this command is run by {own.home}, but in {owner.home}, of another team"
        raise InputError("ambiguous", message, "Go back to your own home, and run it there.")
    return Caller(context.find_agent(owner.name) if owner else None, bool(from_env), homes)


def as_person_in_home(context: Context) -> Context:
    """Take a caller that is only inside a home for a person, unless a runtime has started it."""
    caller = context.caller
    if caller.agent and not caller.has_agent_env and not any(map(os.environ.get, _RUNTIMES_SET)):
        context.caller = caller.replace(agent=None)
    return context


def named(name: str) -> Permission:
    actions = {permission.name.lower(): permission for permission in Permission}
    if name not in actions:
        hint = did_you_mean(name, actions, f"The actions are: {', '.join(actions)}.")
        raise InputError("usage", f"there is no action '{name}'", hint)
    return actions[name]


def allows(context: Context, permission: Permission, target: str = "") -> bool:
    """`target` names the agent that it is done to."""
    rule, caller = permission.value, context.caller
    agent = caller.agent if caller.has_agent_env or rule.home_counts else None
    if agent is None or (agent.record.tracks_main and rule.who is not Who.PERSON):
        return True
    return rule.who is Who.LEAD_OR_SELF and agent.name.lower() == target.lower()


def require(context: Context, permission: Permission, target: str = "") -> None:
    rule, agent = permission.value, context.caller.agent
    if agent is None or allows(context, permission, target):
        return
    hint = "Report what you need to your lead."
    if not context.caller.has_agent_env:
        hint += f" If you are not {agent.name}, leave its home first."
    message = f"{agent.name} may not {rule.description}: only {rule.who.value} may"
    raise RefusedError("not_allowed", message, hint)
