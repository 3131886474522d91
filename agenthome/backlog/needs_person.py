"""What waits for a person, with the commands that deal with it."""

import shlex
from collections.abc import Iterator, Sequence

from agenthome.backlog.run import observe, run_state
from agenthome.errors import short_list
from agenthome.landing.evidence import red_main
from agenthome.project.context import Context
from agenthome.project.store import main_checks
from agenthome.project.task import Task, TaskState, Wait
from agenthome.results.backlog import ListedTask, Need
from agenthome.results.pull_request import PullRequest


def find(context: Context, tasks: Sequence[Task], listed: Sequence[ListedTask]) -> Iterator[Need]:
    """`listed` describes `tasks`, in the same order."""
    pairs = list(zip(tasks, listed, strict=True))
    run = f"agenthome {run_state.same_again(context)}"
    of_tasks = {task.id: _of_task(context, task, shown, run) for task, shown in pairs}
    of_run = list(_of_run(context, tasks, run))
    yield from of_run
    yield from filter(None, of_tasks.values())
    needed = {task_id for task in listed for task_id in task.waits_for}
    for task in (task for task in tasks if task.given_up == "dropped" and task.id in needed):
        ways = (f"agenthome task {verb} {task.id}" for verb in ("close", "retry"))
        yield Need(task.id, "it was dropped, and other tasks wait for it", tuple(ways))
    # One that waits for another task needs nothing of its own.
    rest = (task for task, shown in pairs if not (of_tasks[task.id] or shown.waits_for))
    ready = [task.id for task in rest if task.in_backlog and task.is_to_do]
    if ready and not of_run and run_state.of(context) != "running":
        yield Need(None, f"{short_list(ready)} can go on, but no run is going", (run,))


def _of_run(context: Context, tasks: Sequence[Task], run: str) -> Iterator[Need]:
    held = {task_id for known in main_checks.red(context) for task_id in known.held}
    new = (t for t in tasks if t.in_backlog and t.is_to_do and t.id not in held)
    may_have_a_fix = any(not task.waiting_for(Wait.MAIN) for task in new)
    for error in red_main.now_red(context):
        # With the check as its own, a fix that falls short goes back to its worker.
        goal = f"Fix what makes the check fail at {str(error.details['commit'])[:10]}"
        check = context.masked(context.settings.land.command)
        fix = shlex.join(["agenthome", "task", "add", "--goal", goal, "--check", check])
        ways = (run, f"{fix} && {run}")
        yield Need(None, error.message, ways if may_have_a_fix else ways[1:])
    last = run_state.LAST.load(context.store)
    if last and last.stopped_by and last.stopped_by["code"] != "main_is_red":
        yield Need(
            None, "the run stopped, since {message}. {hint}".format(**last.stopped_by), (run,)
        )


def _why_not_merged(pull: PullRequest) -> str:
    if pull.blocked_by or pull.checks in ("passed", "none"):
        return pull.blocked_by or ""
    if pull.missing_checks:
        return f"no report yet from {short_list(pull.missing_checks)}"
    return f"checks {pull.checks}"


def _of_task(context: Context, task: Task, shown: ListedTask, run: str) -> Need | None:
    def need(what: str, *commands: str) -> Need:
        reason = f": {shown.reason}" if shown.reason else ""
        return Need(task.id, what + reason, tuple(f"agenthome {words}" for words in commands))

    agent, state = shown.agent, shown.state
    attempt = task.attempt_by(agent) if agent else None
    if state == TaskState.ABANDONED:
        return need(
            "it was abandoned", *(f"task {verb} {task.id}" for verb in ("retry", "show", "drop"))
        )
    if attempt is None or not task.is_to_do or (attempt.end and not task.in_backlog):
        return None
    if state == TaskState.BLOCKED and attempt.found_nothing_to_do:
        answers = (f"task close {task.id}", f'send {agent} "WHAT IS LEFT TO DO"')
        return need("it may be done already", *answers)
    if state == TaskState.BLOCKED:
        return need("it is blocked", f'send {agent} "YOUR ANSWER"')
    if state == TaskState.SUBMITTED:
        where = shown.pull_request.url if shown.pull_request else "its remote branch"
        why = _why_not_merged(shown.pull_request) if shown.pull_request else ""
        if why and task.in_backlog:
            return Need(task.id, f"{where} is not merged yet ({why})", (run,))
        return need(f"{where} waits to be merged" + (f" ({why})" if why else ""), "pull")
    if attempt.is_held_up:
        return Need(task.id, str(attempt.reason), (run,))
    if attempt.waits_for is Wait.LANDING and observe.look(context, task, attempt).awaits_review:
        if len(task.open_attempts) == 1:
            return need("it needs a review", f"diff {agent}", f"review approve {agent}")
    elif attempt.end or not task.in_backlog:  # No run looks after it.
        if state in (TaskState.DELIVERED, TaskState.VERIFIED, TaskState.STALE):
            return need("it is ready to land", f"land {agent}")
        if state in (TaskState.FAILED, TaskState.STOPPED):
            return need(f"it is {state}", f"team logs {agent}", f"team up {agent}")
    return None
