"""`TASK.md`: the task as its agent reads it."""

import os
import re
from collections.abc import Sequence

from agenthome.lease import markdown
from agenthome.lease.rules import Lease
from agenthome.results.tasks import Task
from agenthome.state import task_store
from agenthome.state.agent import Agent
from agenthome.util import files
from agenthome.util.text import block, code, printable

# The agent may have written in its brief, so only what is between these lines is ever replaced.
_FAILURE_START, _FAILURE_END = "<!-- last failure -->", "<!-- end of last failure -->"
_FAILURE = re.compile(f"\n{_FAILURE_START}\n.*\n{_FAILURE_END}\n", re.DOTALL)


def compose(agent: Agent, task: Task, lease: Lease, notes: Sequence[str]) -> str:
    where = "in `worktree/`" if agent.has_worktree else "in your home"
    revision = f" on {code(task.branch)} at {code(task.revision)}, in {code(task.repo)}"
    start = revision if agent.has_worktree else ""
    sections = [
        "# Task",
        f"Assigned to {code(agent.name)} at {task.assigned}{start}.",
        "## Goal",
        printable(task.goal, keep="\n\t"),
        *notes,
        "## Outputs",
        f"Paths are relative to your home, {code(agent.home)}. Each output must exist, must not "
        "be empty, and must differ from what is there now. Those in `worktree/` must be committed. "
        "Write your findings out in full: a summary in chat is not a delivery.",
        "\n".join(f"- {code(output)}" for output in task.outputs) or "None were named.",
        "## Checks",
        f"Each is run again {where} when your work is verified, and must pass.",
        "\n\n".join(map(block, task.checks)) or "None were named.",
        *(["## Lease", markdown.describe(lease)] if agent.has_worktree else []),
        "## When you have finished",
        'Run `agenthome task done --note "what you are unsure about"`. It tells you what is still '
        'missing. If you cannot finish, run `agenthome task block --reason "what you need"` and '
        "end your turn. Never widen your own permissions.",
    ]
    return "\n\n".join(sections) + "\n"


def set_failure(agent: Agent, sections: list[str]) -> None:
    """Replace the brief's account of the last failure. With no sections, remove it."""
    path = agent.home / task_store.TASK_FILE
    old = "" if path.is_symlink() or not path.is_file() else os.fsdecode(path.read_bytes())
    new = _FAILURE.sub("", old)
    if sections:
        new += "\n" + "\n\n".join([_FAILURE_START, *sections, _FAILURE_END]) + "\n"
    if new != old:
        files.write(path, new)


def move_to_scratch(agent: Agent) -> None:
    """An old brief is kept, since the agent may have written in it."""
    if (brief := agent.home / task_store.TASK_FILE).exists():
        (agent.home / "scratch").mkdir(exist_ok=True)
        brief.rename(agent.home / "scratch" / f"TASK-{files.random_hex(3)}.md")
