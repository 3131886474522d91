"""Converting a store that an earlier release wrote. All knowledge of older formats is here.

Each step must be safe to run twice, since the store's number is written only after the last.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agenthome.project.context import Context
from agenthome.project.store import locks
from agenthome.util import files

Data = dict[str, Any]

_WAITS = {
    "starting": "start",
    "working": "work",
    "paused": "provider",
    "verified": "landing",
    "blocked": "answer",
    "submitted": "merge",
    "waiting": "place",
}
_RUNS_NOTES = (
    *("number", "agent", "started", "reviews", "launched", "paused_until", "outages", "fixes"),
    *("log", "reports", "used", "pull_request", "retired", "host"),
)


def upgrade(context: Context) -> None:
    with locks.held(context, "backlog", "converting the team's records", 60):
        for number, step in _STEPS.items():
            if context.store_format() < number:
                step(context.store)
        context.mark_store_as_current()


def _give_tasks_their_own_files(store: Path) -> None:
    """In format 1, an agent's `task.json` holds its one task."""
    names = {record["id"]: record["name"] for record in _agents(store)}
    for path in store.glob("state/*/task.json"):
        if (task := _read(path, 1)) and "id" in task and path.parent.name in names:
            owner = {"agent": names[path.parent.name], "agent_id": path.parent.name}
            _write(store / f"tasks/{task['id']}.json", task | owner)
            _write(path, {"format": 2, "id": task["id"]})


def _join_tasks_and_backlog(store: Path) -> None:
    """In format 2, a task of the backlog is in `backlog/`, and has one more for each attempt."""
    found = {path: _read(path, 1) for path in store.glob("tasks/*.json")}
    old = {path: task for path, task in found.items() if task and "id" in task}
    by_id = {task["id"]: task for task in old.values()}
    for path in store.glob("backlog/*.json"):
        entry, target = _read(path, 1), store / "tasks" / path.name
        if entry is None:  # It is damaged, and whoever reads it says so.
            files.write(target, path.read_bytes())
        elif not _read(target, 2):
            _write(target, _converted(_from_backlog, store, entry, by_id))
    joined = [task for path in store.glob("tasks/*.json") if (task := _read(path, 2))]
    attempts = [(task["id"], a) for task in joined if task.get("order") for a in task["attempts"]]
    new_ids = {a["baseline"]["key"]: task_id for task_id, a in attempts if a.get("baseline")}
    runs_own = {a["agent"]: a for _, a in attempts}
    for path in store.glob("state/*/submissions/*.json"):
        if (submission := _read(path, 1)) and submission.get("task") in new_ids:
            _write(path, submission | {"task": new_ids[submission["task"]]})
    allowed = {record["id"]: record.get("task_allow") for record in reversed(_agents(store))}
    for path, task in old.items():
        if task["id"] in new_ids or _is_left_by_run(task, runs_own.get(task.get("agent"))):
            path.unlink()
        else:
            converted = _converted(_from_assigned, store, task, allowed)
            _write(path.rename(path.with_name(path.name.lower())), converted)
    for path in found.keys() - old.keys():  # A damaged one must still be found by its id.
        path.rename(path.with_name(path.name.lower()))
    for path in store.glob("state/*/task.json"):
        if (link := _read(path, 2)) and "id" in link:
            _write(path, {"format": 3, "ids": [new_ids.get(link["id"], link["id"])]})
    for path in (*store.glob("state/*/failure.json"), *store.glob("backlog/*.json")):
        path.unlink()
    files.remove_if_empty(store / "backlog")


_STEPS = {2: _give_tasks_their_own_files, 3: _join_tasks_and_backlog}


def _is_left_by_run(task: Data, attempt: Data | None) -> bool:
    """A run assigned a task, then recorded that. After a kill in between, it assigned another."""
    assigned = str(task.get("assigned", ""))
    if attempt is None or assigned < attempt["started"]:
        return False
    return "baseline" not in attempt or assigned < attempt["baseline"]["time"]


def _converted(convert: Callable[..., Data], store: Path, old: Data, others: Data) -> Data:
    """What cannot be converted is kept, in a form that whoever reads it reports as damaged."""
    try:
        return {"format": 2, **convert(store, old, others)}
    except (KeyError, TypeError, AttributeError):
        return {"format": 2, "unconverted": old}


def _from_assigned(store: Path, task: Data, allowed: Data) -> Data:
    attempt = {"number": 1, "agent": task["agent"], "started": task["assigned"]}
    attempt |= _work_on(store, task)
    link = _read(store / f"state/{task['agent_id']}/task.json", 2)
    is_current = link is not None and link["id"] == task["id"]
    if task["status"] == "verified" and not is_current:  # It may have landed, unrecorded.
        attempt["end"] = {"how": "done", "time": task["assigned"]}
    paths = [allowed.get(task["agent_id"])] if is_current else []
    paths += [submission.get("allow") for submission in _submissions(store, task)]
    spec = {"goal": task["goal"], "outputs": list(task["outputs"]), "checks": task["checks"]}
    return {"id": task["id"], "spec": spec | {"allow": [*paths, None][0]}, "attempts": [attempt]}


def _from_backlog(store: Path, entry: Data, tasks: dict[str, Data]) -> Data:
    outcome, attempts = entry.get("outcome"), []
    for old in entry.get("attempts", ()):
        attempt = {key: old[key] for key in _RUNS_NOTES if key in old}
        if task := tasks.get(old.get("task")):
            attempt |= _work_on(store, task)
            attempt["review_goal"] = task["goal"] if old.get("reviews") else ""
        elif old.get("report"):
            attempt["verdicts"] = [{"signal": None, "evidence": "", "report": old["report"]}]
        how = {"done": "done", "failed": "failed", "cancelled": "called_off"}.get(old["stage"])
        has_won = how == "done" and outcome == "landed" and not old.get("reviews")
        if has_won or (task and task["status"] == "landed"):
            how = "landed"
        if how:
            reason = None if how == "landed" else old.get("reason")
            why = {"reason": reason, "report": old.get("report")}
            attempt["end"] = {"how": how, "time": old.get("ended") or old["started"], **why}
        elif "end" not in attempt:
            attempt |= {"waits_for": _WAITS[old["stage"]], "reason": old.get("reason")}
        attempts.append(attempt)
    return {
        **{key: entry[key] for key in ("id", "order", "counted_from") if key in entry},
        "spec": entry["definition"],
        "attempts": attempts,
        "given_up": outcome if outcome in ("abandoned", "dropped") else None,
    }


def _work_on(store: Path, task: Data) -> Data:
    """The part of an attempt that format 2 has in the agent's own task."""
    task_id, status = task["id"], task["status"]
    baseline = {"outputs": task["outputs"], "revision": task["revision"]}
    attempt: Data = {
        "agent_id": task["agent_id"],
        "baseline": {"key": task_id, "time": task["assigned"], **baseline},
        "verdicts": [_verdict(store, task)] if task.get("judged") else [],
    }
    for submission in _submissions(store, task):
        attempt |= {"submission": submission["id"], "pull_request": submission.get("pull_request")}
    if status in ("landed", "cancelled"):
        attempt["end"] = {"how": status, "time": task["assigned"]}
    return attempt


def _verdict(store: Path, task: Data) -> Data:
    paths = store.glob(f"reports/{task['agent'].lower()}/{task['id']}-*.json")
    path = max(paths, key=lambda path: (len(path.name), path.name), default=None)
    report = (_read(path, 1) if path else None) or {}
    claim = report.get("claimed") or {"commit": None, "note": ""}
    signal = claim | {"task": task["id"], "time": task.get("judged_signal")}
    failure = _read(store / f"state/{task['agent_id']}/failure.json", 1) or {}
    reason = failure["reason"] if failure.get("task") == task["id"] else "it failed verification"
    return {
        "signal": signal if signal["time"] else None,
        "evidence": task["judged"],
        "report": str(path.with_suffix(".md")) if path else None,
        "failure": reason if task["status"] == "failed" else None,
        "commit": report["end"] if report.get("changed") else None,
        "is_submitted": task["status"] == "submitted",
    }


def _submissions(store: Path, task: Data) -> list[Data]:
    found = (_read(path, 1) for path in store.glob(f"state/{task['agent_id']}/submissions/*.json"))
    return [s for s in found if s and s.get("task") == task["id"] and s.get("commit")]


def _agents(store: Path) -> list[Data]:
    """The records of the live agents, and then of the retired ones."""
    live = (_read(path, 1, 2) for path in store.glob("agents/*.json"))
    archives = (_read(path, 1, 2) for path in store.glob("archives/*/archive.json"))
    records = (*live, *(archive.get("record") for archive in archives if archive))
    return [record for record in records if record and {"id", "name"} <= record.keys()]


def _read(path: Path, *formats: int) -> Data | None:
    try:
        data = json.loads(files.read(path) or b"")
    except ValueError:
        return None
    return data if isinstance(data, dict) and data.get("format") in formats else None


def _write(path: Path, data: Data) -> None:
    files.write(path, json.dumps(data, indent=1) + "\n")
