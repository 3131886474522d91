"""Reading and checking tasks before they enter the backlog."""

import hashlib
import os
import posixpath
import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from agenthome.agents import add_plan
from agenthome.errors import AgenthomeError, InputError, did_you_mean, invalid_file, short_list
from agenthome.project.agent import Agent
from agenthome.project.config import load, schema
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.project.task import TaskSpec
from agenthome.tasks import assign, outputs
from agenthome.util import path_patterns
from agenthome.util.text import slug

MAX_TASKS = 10_000
MAX_ID = 40

_MAX_RACE = 16
# An id is part of its workers' names, and so of their branches.
_ID = re.compile(rf"[A-Za-z0-9][A-Za-z0-9_-]{{,{MAX_ID - 1}}}")


class Row(schema.StrictTable, frozen=True):
    """A task in our own shape. It has no `issue`, which only a forge may supply."""

    goal: str
    after: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    allow: tuple[str, ...] | None = None
    profile: str = "developer"
    race: int = 1
    model: str | None = None
    id: str | None = None


class _File(schema.StrictTable, frozen=True):
    task: Any = None
    """Each is checked by itself, so that an error can give its number."""


def read_toml(text: str, path: Path) -> list[Row]:
    check_size(len(re.findall(r"(?m)^[ \t]*\[\[task\]\]", text)))  # Parsing takes much longer.
    try:
        data = load.parse(text, ".toml", path)
    except InputError as error:
        if path.suffix.lower() != ".toml":
            error.hint = (
                "It was read as TOML. Another list's name must end in .md, .json or .jsonl."
            )
        raise
    tables = schema.convert(data, _File, path).task
    if not (tables and isinstance(tables, list)):
        hint = "Start each with [[task]], and give it a `goal`."
        raise invalid_file(path, "has no list of tasks", hint)
    return rows(tables, path)


def rows(tables: list[Any], path: Path) -> list[Row]:
    check_size(len(tables))
    return [schema.convert(row, Row, f"{path}, task {n}") for n, row in enumerate(tables, 1)]


def check_size(count: int) -> None:
    if count > MAX_TASKS:
        message = f"that makes {count:,} tasks to do, and a backlog holds {MAX_TASKS:,} at most"
        raise InputError("too_many_tasks", message, "Add the rest when these are done.")


def checked(context: Context, rows: list[Row], where: Path | None) -> dict[str, TaskSpec]:
    """The tasks by id. A task with no id gets one from its content, so it is never added twice."""
    secret_values = secrets.of_team(context.store) | secrets.in_environment(os.environ)
    tasks: dict[str, TaskSpec] = {}
    seen, profiles = set(), set()
    for number, row in enumerate(rows, 1):
        try:
            definition = _definition(row, secret_values)
            task_id = _made_up_id(definition, row) if row.id is None else _checked_id(row.id)
            if task_id.lower() in seen:
                hint = "Give each task an `id` of its own. Upper and lower case count as the same."
                raise InputError("duplicate_task", f"'{task_id}' is there twice", hint)
            if row.profile not in profiles:
                worker_draft(context, row.profile)
        except AgenthomeError as error:
            if where:
                error.message = f"{where}, task {number}: {error.message}"
            raise
        _warn_of_doubtful_outputs(context, task_id, definition)
        tasks[task_id] = definition
        seen.add(task_id.lower())
        profiles.add(row.profile)
    return tasks


def check_order(tasks: Mapping[str, TaskSpec], existing: Mapping[str, TaskSpec]) -> list[str]:
    """Refuse unknown ids and cycles. Returns the ids in `tasks`, each after those that it needs."""
    everything = {**existing, **tasks}
    for task_id, definition in tasks.items():
        for needed in (needed for needed in definition.after if needed not in everything):
            hint = did_you_mean(needed, everything, "Add that task to the backlog first.")
            message = f"'{task_id}' comes after '{needed}', which is not in the backlog"
            raise InputError("unknown_task", message, hint)
    try:
        order = list(TopologicalSorter({i: d.after for i, d in everything.items()}).static_order())
    except CycleError as error:
        first, *cycle = error.args[1]
        if cycle == [first]:
            hint = "Take it out of its own `after`."
            raise InputError("cycle", f"'{first}' waits for itself", hint) from None
        message = f"these tasks wait for each other: {short_list(cycle, 20)}"
        raise InputError("cycle", message, "Take one of them out of another's `after`.") from None
    return [task_id for task_id in order if task_id in tasks]


def worker_draft(context: Context, profile: str, host: str | None = None) -> Agent:
    """What an agent with this profile would be. Refuses a profile or runtime that is unknown."""
    request = add_plan.AddRequest([add_plan.spec_from_parts("a-worker", profile, None)], host=host)
    return add_plan.plan_agents(context, request)[0].agent


def runtime_of(context: Context, profile: str) -> str:
    return worker_draft(context, profile).record.runtime


def _definition(row: Row, secret_values: dict[str, str]) -> TaskSpec:
    if not 1 <= row.race <= _MAX_RACE:
        hint = f"Give 1 to {_MAX_RACE}."
        raise InputError("usage", f"a race cannot have {row.race} workers", hint)
    spec = TaskSpec(**{key: getattr(row, key) for key in Row.__struct_fields__ if key != "id"})
    return assign.checked(spec.replace(after=tuple(dict.fromkeys(row.after))), secret_values)


def _warn_of_doubtful_outputs(context: Context, task_id: str, task: TaskSpec) -> None:
    """`task assign` warns of these too, but by then nobody is watching."""
    allow = ("**",) if task.allow is None else task.allow
    for output in task.outputs:
        path = outputs.repo_path(output)
        if path and not any(path_patterns.overlap(path, pattern) for pattern in allow):
            context.warn(f"{task_id}: the output {output} is outside its `allow` paths")


def _checked_id(task_id: str) -> str:
    if not _ID.fullmatch(task_id):
        hint = "Use up to 40 letters, digits, '-' and '_', starting with a letter or a digit."
        raise InputError("invalid_name", f"'{task_id:.100}' cannot be the id of a task", hint)
    return task_id


def _made_up_id(task: TaskSpec, row: Row) -> str:
    """If this changed, importing a list again would double it. So a new field must not count."""
    written = tuple(map(posixpath.normpath, row.outputs))
    fields = (task.goal, task.after, written, task.checks, task.allow, task.profile, task.race)
    digest = hashlib.sha256(ascii(fields).encode()).hexdigest()
    words = slug(task.goal)
    return f"{words}-{digest[:8]}" if words else f"task-{digest[:12]}"
