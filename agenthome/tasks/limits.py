"""How large a task may be. This holds for input: a task that is already stored is read whole."""

from collections.abc import Iterator
from contextlib import contextmanager

from agenthome.errors import InputError
from agenthome.project.task import TaskSpec
from agenthome.util.text import block

MAX_GOAL = 100_000
MAX_BRIEF = 1_000_000

# A check is one argument to the shell, and Linux refuses an argument of 128 KiB.
_MAX_CHECK = 100_000
# The rest of the brief is for our instructions, and for why the work came back.
_MAX_SPEC = 900_000


def check(spec: TaskSpec) -> None:
    if _is_over(spec.goal.strip(), MAX_GOAL):
        raise _goal_too_large(spec)
    hint = "Put long checks in a script in the repo, and name folders in place of their files."
    if any(_is_over(command, _MAX_CHECK) for command in spec.checks):
        raise InputError("usage", f"a check is larger than {_MAX_CHECK // 1000} kB", hint)
    written = 0
    for text in (spec.goal.strip(), *spec.checks, *spec.outputs, *(spec.allow or ())):
        written += size(block(text[:_MAX_SPEC])) + len("\n\n")
        if written > _MAX_SPEC:
            message = (
                f"the goal, checks and paths take more than {_MAX_SPEC // 1000} kB, which leaves "
                f"too little of the {MAX_BRIEF // 1_000_000} MB that TASK.md may have"
            )
            raise InputError("usage", message, hint)


@contextmanager
def reading_goal() -> Iterator[None]:
    """For input that is too large even to be read, name the goal's limit, and not the reader's."""
    try:
        yield
    except InputError as error:
        if "max_bytes" in error.details:
            raise _goal_too_large(None) from None
        raise


def size(text: str) -> int:
    """In bytes of UTF-8."""
    return len(text.encode(errors="replace"))


def _is_over(text: str, most: int) -> bool:
    return len(text) > most or size(text) > most


def _goal_too_large(spec: TaskSpec | None) -> InputError:
    goal = f"the goal from issue #{spec.issue.number}" if spec and spec.issue else "the goal"
    hint = "Shorten it. Commit the details as a file in the repo, and name that file in the goal."
    return InputError("usage", f"{goal} is larger than {MAX_GOAL // 1000} kB", hint)
