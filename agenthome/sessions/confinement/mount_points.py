"""The empty files on which Claude Code's sandbox mounts the paths that it protects, on Linux.

It makes them on the real disk for each command, and leaves them there if it is killed.
"""

import shlex
import time
from contextlib import suppress

from agenthome.project.agent import Agent
from agenthome.project.store.agent_changes import is_mount_point
from agenthome.sessions.confinement import policy

LOOK_SECONDS = 0.5
_SECONDS_TO_MOUNT = 1.5
# Formatters and linters pick these up by their endings.
_READ_BY_TOOLS = (
    ".mcp.json .claude/settings.json .claude/settings.local.json .claude/launch.json "
    ".claude/scheduled_tasks.json .claude/loop.md"
)


def remove(agent: Agent) -> None:
    """Call this only when the agent is not running."""
    if agent.record.ran_confined:
        free_config_lock(agent, older_than=0)
        for folder in filter(None, (agent.home, agent.worktree, policy.shared_checkout(agent))):
            for path in filter(is_mount_point, (*folder.glob(".*"), *folder.glob(".claude/*"))):
                path.unlink(missing_ok=True)


def make_readable(agent: Agent) -> str:
    """Shell text for just before a command. What the sandbox itself mounts cannot be read, and so
    fails `prettier --check .`. A file that is there already is only made read-only.
    """
    create = f"mkdir -p .claude; umask 333; for f in {_READ_BY_TOOLS}; do [ -e $f ] || : >$f; done"
    return f"(cd {shlex.quote(str(agent.worktree))} && {{ {create}; }}) 2>/dev/null || exit 0"


def remove_readable(agent: Agent) -> str:
    """Shell text for the end of a turn, which takes back `make_readable`."""
    delete = f"find {_READ_BY_TOOLS} -empty -perm 444 -delete"
    return f"(cd {shlex.quote(str(agent.worktree))} && {delete}) 2>/dev/null || exit 0"


def keep_config_lock(agent: Agent) -> str:
    """Shell text for just before a command, whose sandbox fails if the file goes as it starts."""
    return f"touch -c {shlex.quote(str(agent.context.common / 'config.lock'))} || exit 0"


def free_config_lock(agent: Agent, older_than: float = _SECONDS_TO_MOUNT) -> None:
    """One of them is `config.lock`, which would stop everyone's `git config` and `git push -u`.

    That is in the real git dir only if the runtime has no `git_view`.
    The config itself stays read-only in the sandbox. A lock that git holds has another mode.
    """
    lock = agent.context.common / "config.lock" if agent.has_worktree else None
    with suppress(OSError):
        if lock and is_mount_point(lock) and time.time() - lock.stat().st_mtime >= older_than:
            lock.unlink()
