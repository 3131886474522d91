"""Takes a checkpoint for the guard's `git`, or for a runtime that is about to run a command.

    hook WORKTREE NAME [GIT_COMMAND [SCOPE]]

Only the command's name is given, since its arguments may hold a secret.
"""

import gc
import os
import sys
from pathlib import Path

from agenthome.errors import AgenthomeError, disk_errors
from agenthome.project import locate
from agenthome.project.context import Context
from agenthome.results.progress import Event
from agenthome.saving.checkpoints import state, take
from agenthome.util.text import printable


def _say(event: Event) -> None:
    print(f"agenthome: {printable(event.message)}", file=sys.stderr, flush=True)


def main(worktree: str, name: str, git_command: str = "", scope: str = "files") -> int:
    reason = f"before git {git_command}" if git_command else state.SHELL
    try:
        with disk_errors():
            agent = Context(locate.locate(Path(worktree)), _say).agent(name)
            take.take(agent, reason, scope=state.Scope(scope))
    except AgenthomeError as error:
        _say(Event("warning", error.with_hint))
        return 1
    return 0


if __name__ == "__main__":
    gc.disable()
    os._exit(main(*sys.argv[1:]))  # Python's own clean-up would only delay the agent's command.
