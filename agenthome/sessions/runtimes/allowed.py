"""The `agenthome` commands of each role, and what an agent that is not confined may do unasked.

A confined agent needs no such list, and may run anything.

A command pattern is a whole command, in which `*` matches anything. `git add *` also matches a
bare `git add`.
"""

import re
import shlex
from collections.abc import Sequence

from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.project.store import task_store
from agenthome.util.value import Value

_GIT = ("status", "diff", "log", "show", "add", "rm", "mv", "restore", "commit", "merge")
_FOR_EVERYONE = (
    *("whoami", "task done", "task block", "task verify", "lease check", "sync"),
    *("status", "team list", "team path", "conflicts", "events", "checkpoints", "rewind"),
    *("diff", "review approve", "review reject", "task list", "task show"),
)
_FOR_LEADS = (
    *("new", "team add", "team create", "team up", "team down", "team logs", "team refresh"),
    *("team retire", "team restore", "task assign", "task wait", "task cancel"),
    *("send", "land", "lease reset", "doctor", "blueprint list", "blueprint show"),
    *("pull", "review request", "task add", "task import", "task retry", "task drop"),
)
# These run any command, destroy saved work, handle secrets, or can publish work.
_ALWAYS_ASK = ("exec", "gc", "secret", "submit", "run")
ASK = tuple(f"agenthome {word} *" for word in _ALWAYS_ASK)
"""Commands that need a person's approval, even if another pattern allows them."""

_SIMPLE_COMMAND = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|[^'"\\;&|\n])+""")


class Allowed(Value):
    git: tuple[str, ...]
    checks: tuple[str, ...]
    """These are literal commands, and not patterns."""
    granted: tuple[str, ...]
    """The agent's agenthome commands, and `allow_commands`."""

    @property
    def commands(self) -> tuple[str, ...]:
        """Every pattern. A check with a wildcard is left out, since it would match far more."""
        plain_checks = (check for check in self.checks if not re.search(r"[*?]", check))
        return (*self.git, *plain_checks, *self.granted)


def for_agent(agent: Agent) -> Allowed:
    trust.require(agent.context, "allow_commands")
    granted = [f"agenthome {words} *" for words in _own_commands(agent)]
    return Allowed(
        git=_git_commands(agent) if agent.has_worktree else (),
        checks=tuple(part for check in open_checks(agent) for part in _parts(check)),
        granted=(*granted, *agent.context.settings.allow_commands),
    )


def is_own_command(agent: Agent, arguments: Sequence[str]) -> bool:
    """Whether the agent's role may run `agenthome` with these arguments, and ask nobody."""
    words = list(arguments[2:] if arguments[:1] == ["-C"] else arguments)
    return any(words[: len(own)] == own for own in map(str.split, _own_commands(agent)))


def _own_commands(agent: Agent) -> tuple[str, ...]:
    return (*_FOR_EVERYONE, *(_FOR_LEADS if agent.record.tracks_main else ()))


def open_checks(agent: Agent) -> tuple[str, ...]:
    assignment = task_store.open_assignment(agent)
    checks = assignment.checks if assignment else ()
    needs_approval = re.compile(rf"\bagenthome\s+({'|'.join(_ALWAYS_ASK)})\b")
    return tuple(check for check in checks if not needs_approval.search(check))


def _git_commands(agent: Agent) -> tuple[str, ...]:
    # A reviewer detaches HEAD to run a teammate's work, and then returns to its own branch.
    switches = ("switch --detach *", f"switch {agent.checkout.branch}")
    # Not any rebase, since `--exec` runs a command.
    rebases = (f"rebase {word}" for word in (agent.target_branch, "--continue", "--abort"))
    verbs = [*(f"{verb} *" for verb in _GIT), *switches, *rebases]
    programs = ("git", f"git -C {shlex.quote(str(agent.worktree))}")
    return tuple(f"{program} {verb}" for program in programs for verb in verbs)


def _parts(script: str) -> list[str]:
    """A script such as `a && b | c`, and each command in it, since runtimes judge them all."""
    parts = (part.strip() for part in (script, *_SIMPLE_COMMAND.findall(script)))
    return list(dict.fromkeys(filter(None, parts)))
