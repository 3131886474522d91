"""What `land.check` last said of main alone. Another branch that work lands on has its own."""

from pathlib import Path

from agenthome.project.context import Context
from agenthome.project.store import task_store
from agenthome.project.store.records import Record
from agenthome.project.store.stored import Stored
from agenthome.util.value import Value


class MainCheck(Value):
    branch: str
    commit: str
    setting: str
    """A digest of the commands, and of where they ran."""
    time: str
    checked_for: Record
    """The agent in whose place the check ran."""
    failure: str | None = None
    tests: tuple[str, ...] = ()
    """Those that failed, if the output named any."""
    log: Path | None = None
    held: tuple[str, ...] = ()
    """The tasks that were in the backlog when the branch went red. One of the others may fix it."""


_BY_BRANCH = Stored("main-checks.json", dict[str, MainCheck], None, field="branches")


def load(context: Context) -> dict[str, MainCheck]:
    return _BY_BRANCH.load(context.store) or {}


def red(context: Context) -> list[MainCheck]:
    """The branch may have moved since."""
    return [known for known in load(context).values() if known.failure]


def save(context: Context, answer: MainCheck) -> bool:
    """Returns whether the branch has just gone red."""
    with task_store.locked(context):
        known = load(context)
        before = known.get(answer.branch)
        was_red = before is not None and before.failure is not None
        if answer.failure:
            held = before.held if before and was_red else _tasks_for(context, answer.branch)
            answer = answer.replace(held=held)
        _BY_BRANCH.save(context.store, known | {answer.branch: answer})
    return bool(answer.failure) and not was_red


def forget(context: Context, branch: str) -> None:
    with task_store.locked(context):
        kept = {name: known for name, known in load(context).items() if name != branch}
        _BY_BRANCH.save(context.store, kept)


def let_start(context: Context, task_id: str) -> None:
    """Treat a task as one that was added while main was red."""
    with task_store.locked(context):
        for known in red(context):
            rest = tuple(held for held in known.held if held != task_id)
            _BY_BRANCH.save(context.store, load(context) | {known.branch: known.replace(held=rest)})


def _tasks_for(context: Context, branch: str) -> tuple[str, ...]:
    to_do = (task for task in task_store.backlog(context) if task.is_to_do)
    return tuple(task.id for task in to_do if (task.lands_on or context.main_branch) == branch)
