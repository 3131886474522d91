"""Handing a task to an agent, and taking it back."""

from collections.abc import Sequence
from dataclasses import replace

from agenthome.errors import InputError, RefusedError, some
from agenthome.git.runner import git
from agenthome.git.status import Status
from agenthome.lease import from_main, markdown, violations
from agenthome.lease.rules import Lease
from agenthome.sessions import window
from agenthome.state import agents, locks, permissions, secrets, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.task_store import Signal, Task
from agenthome.tasks import outputs, task_state
from agenthome.util import files, path_patterns
from agenthome.util.text import block, code, printable
from agenthome.workspace import health, worktree


def assign(
    site: Site,
    name: str,
    goal: str,
    wanted: Sequence[str],
    checks: Sequence[str],
    allow: Sequence[str] | None,
) -> Task:
    if not goal.strip() or not all(map(str.strip, checks)) or "\0" in goal + "".join(checks):
        raise InputError("usage", "the goal or a check is empty, or not text", "Say what to do.")
    narrowed = None if allow is None else path_patterns.clean(allow, "--allow")
    agents.get(site.store, name)
    permissions.require_lead(site, "assign or cancel tasks")
    with locks.agent(site, name, "assigning a task to"):
        record = replace(health.require_branch(site, health.sound(site, name)), task_allow=narrowed)
        hidden = secrets.known(record.home)
        task = Task(
            id=f"{task_store.now()[:19].replace('-', '').replace(':', '')}-{files.token(2)}",
            goal=secrets.mask(goal.strip(), hidden),
            assigned=task_store.now(),
            outputs={
                p: outputs.digest(record, p) for p in (outputs.clean(record, o) for o in wanted)
            },
            checks=tuple(checks),
            repo=site.root if record.slot else None,
            branch=record.branch,
            revision=_clean_start(site, record),
        )
        if keys := secrets.found_in(files.as_bytes("\n".join(checks)), hidden):
            raise InputError("usage", f"a check holds the secret {keys[0]}", f"Write ${keys[0]}.")
        lease = from_main.of(site, record)
        _check_earlier_work(site, record, task)
        _warn_of_doomed_outputs(site, record, task, lease)
        _shelve_brief(record)
        _narrow(site, record, narrowed)
        files.write(record.home / task_store.BRIEF, _brief(record, task, lease))
        if window.has_exited(site, record):  # That run did not fail this task.
            window.forget(site, record)
        task_store.save(site, record, task)
    if window.is_running(site, record):
        site.note("it is already running: tell it to read TASK.md", record.name)
    return task


def cancel(site: Site, name: str) -> bool:
    agents.get(site.store, name)
    permissions.require_lead(site, "assign or cancel tasks")
    with locks.agent(site, name, "cancelling the task of"):
        return close(site, health.sound(site, name), "cancelled")


def send_back(site: Site, record: Record, signal: Signal | None, seen: Status) -> None:
    """Fail a delivery that could not land, so that its agent is prompted and waited for again."""
    if signal and (task := task_state.live_task(site, record)):
        evidence = task_state.observe(record, task, seen)
        task_state.record_verdict(site, record, task, signal, evidence, ok=False)


def close(site: Site, record: Record, status: str) -> bool:
    """Returns whether there was a task to close."""
    if task := task_state.live_task(site, record):
        _shelve_brief(record)
        task_store.save(site, record, replace(task, status=status))
    if record.task_allow is not None:
        _narrow(site, record, None)
    return task is not None


def _narrow(site: Site, record: Record, paths: tuple[str, ...] | None) -> None:
    record = agents.save(site.store, replace(record, task_allow=paths))
    if record.slot:
        worktree.guard(site, record)


def _clean_start(site: Site, record: Record) -> str | None:
    if task_state.is_open(site, record):
        raise RefusedError(
            "task_open",
            f"{record.name} already has an open task ({task_state.state(site, record)})",
            f"Verify it, or drop it with `agenthome task cancel {record.name}`.",
        )
    seen = task_state.look(site, record)
    if seen and seen.uncommitted:
        message = f"{record.name} has uncommitted changes in {some(sorted(seen.uncommitted))}"
        hint = f"Commit them, or set them aside with `agenthome lease reset {record.name}`."
        raise RefusedError("uncommitted", message, hint)
    return seen.head if seen else None


def _check_earlier_work(site: Site, record: Record, task: Task) -> None:
    """The whole branch is judged, so unlanded work outside the task's paths would fail it."""
    if task.revision and record.task_allow is not None:
        narrow = replace(from_main.of(site, record), narrowed=(record.task_allow,))
        outside = violations.commits(record.worktree, narrow, site.main_tip(), task.revision)
        if found := violations.in_order(outside):
            message = f"{record.name} has unlanded work in {some(v.path for v in found)}"
            raise RefusedError("unlanded", message, "Land that first, or --allow it too.")


def _shelve_brief(record: Record) -> None:
    """An old brief is kept, since the agent may have written in it."""
    if (brief := record.home / task_store.BRIEF).exists():
        (record.home / "scratch").mkdir(exist_ok=True)
        brief.rename(record.home / "scratch" / f"TASK-{files.token(3)}.md")


def _warn_of_doomed_outputs(site: Site, record: Record, task: Task, lease: Lease) -> None:
    for output in task.outputs:
        path = outputs.in_repo(output)
        if path and (reason := lease.objection(path, folder=True)):
            site.warn(f"the output {output} is {reason}", record.name)
        elif path and git(record.worktree, "check-ignore", f"./{path}", check=False).raw:
            site.warn(f"the output {output} must be committed, but git ignores it", record.name)
        elif not path and not output.startswith(("reports/", "scratch/")) and record.slot:
            site.warn(f"{output} is in the home; in the repo it is worktree/{output}", record.name)


def _brief(record: Record, task: Task, lease: Lease) -> str:
    where = "in `worktree/`" if record.slot else "in your home"
    start = f" on {code(task.branch)} at {code(task.revision)}, in {code(task.repo)}"
    sections = [
        "# Task",
        f"Assigned to {code(record.name)} at {task.assigned}{start if record.slot else ''}.",
        "## Goal",
        printable(task.goal, keep="\n\t"),
        "## Outputs",
        "Paths start from your home. Each must exist, hold something and differ from what is there "
        "now. Those in `worktree/` must be committed. Write findings out in full: a summary in "
        "chat is not a delivery.",
        "\n".join(f"- {code(output)}" for output in task.outputs) or "None were named.",
        "## Checks",
        f"Each is run again {where} when your work is verified, and must pass.",
        "\n\n".join(map(block, task.checks)) or "None were named.",
        *(["## Lease", markdown.describe(lease)] if record.slot else []),
        "## When you have finished",
        'Run `agenthome task done --note "what you are unsure about"`. It tells you what is still '
        "missing. If a permission that you lack stops you, say so in the note and signal anyway. "
        "Never widen your own permissions.",
    ]
    return "\n\n".join(sections) + "\n"
