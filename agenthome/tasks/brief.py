"""`TASK.md`: the task as its agent reads it."""

from agenthome.lease import markdown
from agenthome.lease.rules import Lease
from agenthome.results import Task
from agenthome.state import task_store
from agenthome.state.agents import Record
from agenthome.util import files
from agenthome.util.text import block, code, printable


def compose(record: Record, task: Task, lease: Lease) -> str:
    where = "in `worktree/`" if record.has_worktree else "in your home"
    revision = f" on {code(task.branch)} at {code(task.revision)}, in {code(task.repo)}"
    start = revision if record.has_worktree else ""
    sections = [
        "# Task",
        f"Assigned to {code(record.name)} at {task.assigned}{start}.",
        "## Goal",
        printable(task.goal, keep="\n\t"),
        "## Outputs",
        "Paths are relative to your home. Each output must exist, must not be empty, and must "
        "differ from what is there now. Those in `worktree/` must be committed. Write your "
        "findings out in full: a summary in chat is not a delivery.",
        "\n".join(f"- {code(output)}" for output in task.outputs) or "None were named.",
        "## Checks",
        f"Each is run again {where} when your work is verified, and must pass.",
        "\n\n".join(map(block, task.checks)) or "None were named.",
        *(["## Lease", markdown.describe(lease)] if record.has_worktree else []),
        "## When you have finished",
        'Run `agenthome task done --note "what you are unsure about"`. It tells you what is still '
        "missing. If you cannot finish because you lack a permission, say so in the note and run "
        "the command anyway. Never widen your own permissions.",
    ]
    return "\n\n".join(sections) + "\n"


def move_to_scratch(record: Record) -> None:
    """An old brief is kept, since the agent may have written in it."""
    if (brief := record.home / task_store.TASK_FILE).exists():
        (record.home / "scratch").mkdir(exist_ok=True)
        brief.rename(record.home / "scratch" / f"TASK-{files.random_hex(3)}.md")
