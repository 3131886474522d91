"""The forge's issues as tasks: `task import --issues` and `new --issue`."""

import os

from agenthome.backlog import add_tasks
from agenthome.backlog.add_tasks import Changes
from agenthome.errors import FailedError, InputError, RefusedError, short_list
from agenthome.git import upstream
from agenthome.landing.remote.forge import connect
from agenthome.landing.remote.forge.base import ForgeClient
from agenthome.landing.remote.forge.shapes import ForgeIssue
from agenthome.project import permissions
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import secrets, task_store
from agenthome.project.task import Issue, Task, TaskSpec
from agenthome.results.imports import Imported, SkippedItem
from agenthome.tasks import assign, limits


def import_label(context: Context, label: str, *, dry_run: bool) -> Imported:
    """Issues wait for nothing, and are queued oldest first."""
    add_tasks.require_allowed(context)
    if not label.strip() or "," in label:  # A forge would read either as another filter.
        raise InputError("usage", f"'{label:.100}' is not one label", "Give one label's name.")
    forge = _open_forge(context)
    found = {issue.number: issue for issue in forge.open_issues(label.strip())}
    if not found:
        context.warn(f"no open issue has the label '{label}'")
    closed = [task.id for task in task_store.backlog(context) if _was_closed(forge, task, found)]
    hidden = secrets.of_team(context.store) | secrets.in_environment(os.environ)
    with add_tasks.editing(context, dry_run=dry_run) as tasks:
        assigned = _assigned_by_number(context, tasks)
        specs, skipped = {}, []
        for number, issue in sorted(found.items()):
            task_id, stored = _task_id(number), tasks.get(_task_id(number))
            if stored and not stored.spec.issue:
                message = f"the task '{task_id}' is not from an issue, and #{number} needs its id"
                raise InputError("duplicate_task", message, f"Take the label off #{number}.")
            spec = _with_issue(stored.spec if stored else TaskSpec(""), issue)
            title = secrets.mask(issue.title, hidden)
            if number in assigned and not stored:
                reason = f"it was given to {assigned[number].attempts[-1].agent}"
                skipped.append(SkippedItem(task_id, title, reason))
            elif limits.size(spec.goal) > limits.MAX_GOAL:  # The user may not be able to edit it.
                reason = f"its text is over the {limits.MAX_GOAL // 1000} kB that a goal may have"
                skipped.append(SkippedItem(task_id, title, reason))
            else:
                specs[task_id] = assign.checked(spec, hidden)
        if given_up := [i for i in specs if i in tasks and tasks[i].given_up]:
            advice = "`agenthome task retry ID` queues one again"
            context.note(f"these are open, but not queued: {short_list(given_up)}. {advice}")
        changes = Changes(specs, tuple(skipped), tuple(closed), finished=frozenset(closed))
        plan = add_tasks.plan(context, changes, tasks)
        if not dry_run:
            add_tasks.write(context, plan)
    return plan.result


def task_for(context: Context, number: int, spec: TaskSpec) -> TaskSpec:
    """The task for `new`. A goal that `spec` has already goes below the issue's text."""
    permissions.require(context, Permission.ASSIGN)
    if number < 1:
        raise InputError("usage", f"there is no issue {number}", "Give the issue's number.")
    queued = task_store.find(context, _task_id(number))
    if queued and queued.spec.issue and queued.is_to_do:
        hint = f"Leave it to `agenthome run`, or first run `agenthome task drop {queued.id}`."
        raise RefusedError("task_exists", f"#{number} is in the backlog already", hint)
    issue = _read(_open_forge(context), number)
    if issue is None:
        hint = "Check the number, and that your token may read this repo's issues."
        raise InputError("unknown_issue", f"the forge has no issue #{number}", hint)
    if issue.is_pull_request:
        raise InputError("unknown_issue", f"#{number} is a pull request", "Give an issue's number.")
    if issue.state != "open":
        raise RefusedError("issue_closed", f"{issue.html_url} is closed", "Open it again first.")
    task = _with_issue(spec, issue)
    return task.replace(goal=f"{task.goal}\n\n{spec.goal}".strip())


def _task_id(number: int) -> str:
    return f"issue-{number}"


def _with_issue(spec: TaskSpec, issue: ForgeIssue) -> TaskSpec:
    text = f"{issue.title.strip()}\n\n{issue.body or ''}".replace("\r\n", "\n").replace("\0", "")
    goal = text.strip() or f"Resolve issue {issue.number}"
    return spec.replace(goal=goal, issue=Issue(issue.number, issue.html_url))


def _open_forge(context: Context) -> ForgeClient:
    remote = upstream.require(context.git_config, context.main_branch).remote
    location = connect.find(context, remote)
    if location is None:
        hint = "If it is on GitHub, Gitea or Forgejo, set `kind` and `url` under [forge]."
        raise InputError("no_forge", f"{remote} is on no known forge, so it has no issues", hint)
    return location.client(context.caller.agent)


def _read(forge: ForgeClient, number: int) -> ForgeIssue | None:
    try:
        return forge.issue(number)
    except FailedError as error:
        if error.details.get("status") not in (404, 410):
            raise
        return None


def _was_closed(forge: ForgeClient, task: Task, listed: dict[int, ForgeIssue]) -> bool:
    """A queued task's issue that is not listed may only have another label."""
    source = task.spec.issue
    if source is None or source.number in listed or not task.is_to_do or task.open_attempts:
        return False
    issue = _read(forge, source.number)
    return issue is not None and issue.state != "open"


def _assigned_by_number(context: Context, tasks: dict[str, Task]) -> dict[int, Task]:
    """The tasks of `new --issue` that are done, or that an agent still has."""
    found = {}
    for task in tasks.values():
        if task.spec.issue and not task.in_backlog:
            under_way = (
                a.submission or task_store.agent_of(context, a) for a in task.open_attempts
            )
            if task.is_done or any(under_way):
                found[task.spec.issue.number] = task
    return found
