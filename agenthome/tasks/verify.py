"""`task done` and `task verify`. The verdict comes from disk and git, never from the agent."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from agenthome.errors import InputError, some
from agenthome.git.status import Status
from agenthome.lease import check, secret_leaks
from agenthome.process import as_agent, daemons, project_hooks
from agenthome.state import agent_changes, agents, jsonfile, locks, permissions, secrets, task_store
from agenthome.state.agents import Record
from agenthome.state.context import Event, Site
from agenthome.state.task_store import Signal, Task
from agenthome.tasks import outputs, report, task_state
from agenthome.tasks.report import CheckRun, Claim, Finding, Report
from agenthome.workspace import health, worktree, worktreeinclude


@dataclass(frozen=True)
class Done:
    agent: str
    task: str
    commit: str | None
    missing: tuple[str, ...]
    """What would fail verification now. The checks are not run for this."""


def done(site: Site, record: Record, note: str) -> Done:
    """It takes no lock, which a sandboxed agent could not."""
    permissions.require_lead(site, "signal for another agent", but_for=record.name)
    task, seen = _unlanded_task(site, record), task_state.look(site, record)
    # Before the signal, since a lead who is waiting for it may retire the agent at once.
    missing = lacking(site, record, task, seen)
    note = secrets.mask(note.replace("\0", ""), secrets.known(record.home))
    signal = Signal(task.id, task_store.now(), seen.head if seen else None, note)
    jsonfile.save(task_store.signal_path(site, record), signal)
    return Done(record.name, task.id, signal.commit, missing)


def lacking(site: Site, record: Record, task: Task, seen: Status | None) -> tuple[str, ...]:
    return tuple(f"{f.subject}: {f.detail}" for f in _on_disk(site, record, task, seen) if not f.ok)


def verify(site: Site, name: str) -> Report:
    agents.get(site.store, name)
    permissions.require_lead(site, "verify another agent's task", but_for=name)
    with locks.agent(site, name, "verifying"):
        record = health.sound(site, name)
        if record.slot:
            worktree.require_own(site, record)
        return judge_task(site, record, task_state.look(site, record))


def judge_task(site: Site, record: Record, seen: Status | None) -> Report:
    """Judge the work as it was `seen`. The caller holds the agent's lock."""
    task = _unlanded_task(site, record)
    before, signal = task_state.observe(record, task, seen), task_store.signal(site, record, task)
    said = f"given at {signal.time}" if signal else "the agent has not run `agenthome task done`"
    findings = [Finding("signal", signal is not None, said), *_on_disk(site, record, task, seen)]
    stem = report.new_stem(site, record, task)
    with _minding_leftovers(site, record) if seen and task.checks else nullcontext():
        runs = tuple(
            _run(site, record, script, f"{stem}-check{n}.log")
            for n, script in enumerate(task.checks, 1)
        )
    after = task_state.observe(record, task, task_state.look(site, record))
    is_steady = after.without_untracked == before.without_untracked
    if not is_steady:
        findings.append(Finding("work", False, "it changed while the checks ran"))
    head, hidden = seen.head if seen else None, secrets.with_teams(site.store, record.home)
    changed = outputs.own_changes(site, record, task, head)
    loose = sorted(seen.uncommitted if seen else ())
    result = Report(
        ok=all(finding.ok for finding in findings) and all(run.ok for run in runs),
        agent=record.name,
        task=task.id,
        goal=task.goal,
        time=task_store.now(),
        branch=record.branch,
        start=task.revision,
        end=head,
        changed=tuple(secrets.mask(path, hidden) for path in changed),
        uncommitted=tuple(secrets.mask(path, hidden) for path in loose),
        findings=tuple(findings),
        checks=runs,
        tools=report.tool_versions(site, record),
        claimed=_claim(signal, hidden) if signal else None,
        path=Path(f"{stem}.md"),
        warnings=tuple(_borrowed_dependencies(site, record)) if seen and task.checks else (),
    )
    report.store(result)
    task_state.record_verdict(site, record, task, signal, after if is_steady else before, result.ok)
    return result


@contextmanager
def _minding_leftovers(site: Site, record: Record) -> Iterator[None]:
    """A cache that a check writes is not the agent's doing. An untracked file may be its work."""
    before = agent_changes.own(site, record, ignored=True, hidden=False)
    yield
    after = agent_changes.own(site, record, ignored=True, hidden=False)
    agent_changes.disown(site, record, after.ignored - before.ignored)
    if new := sorted(after.untracked - before.untracked):
        left = secrets.mask(some(new), secrets.known(record.home))
        site.warn(f"the checks left {left}: to land, remove or ignore that", record.name)


def _borrowed_dependencies(site: Site, record: Record) -> Iterator[str]:
    """Node and uv look for dependencies in every folder above the worktree."""
    yield from worktreeinclude.shared_dependencies(record.worktree)
    has_own_venv = (record.worktree / ".venv").exists()
    for folder in record.home.parents if site.main and site.main in record.home.parents else ():
        for name in ("node_modules", *([] if has_own_venv else [".venv"])):
            if folder.is_relative_to(site.root) and (folder / name).is_dir():
                yield (
                    f"the checks could load the main checkout's dependencies from {folder / name}, "
                    "and so pass on main's code. Set `homes_dir` to a folder outside the checkout"
                )


def _claim(signal: Signal, hidden: dict[str, str]) -> Claim:
    return Claim(signal.time, signal.commit, secrets.mask(signal.note, hidden))


def _unlanded_task(site: Site, record: Record) -> Task:
    task = task_state.require_task(site, record)
    if task.status == "landed":
        raise InputError("no_task", f"{record.name}'s task has landed", "Assign it another.")
    return task


def _on_disk(site: Site, record: Record, task: Task, seen: Status | None) -> Iterator[Finding]:
    for output, fault in outputs.faults(site, record, task, seen):
        in_repo = outputs.in_repo(output)
        good = "exists, has changed and is committed" if in_repo else "exists and has changed"
        yield Finding(output, fault is None, fault or good)
    if not task.outputs and not task.checks:
        yield _any_work(site, record, task, seen)
    hidden = secrets.known(record.home)
    at_home = [o for o in task.outputs if not outputs.in_repo(o)]
    names = [str(f.relative_to(record.home)) for o in at_home for f in outputs.members(record, o)]
    breaches = list(secret_leaks.in_files(record.home, names, hidden))
    if seen:
        if seen.branch != record.branch:
            yield Finding("branch", False, f"the worktree is not on {record.branch}")
        if task.checks and (edits := sorted(seen.staged | seen.edited)):
            detail = f"the checks would run on uncommitted edits to {some(edits)}"
            yield Finding("work", False, secrets.mask(detail, hidden))
        breaches += check.of_agent(site, record, commit=seen.head).violations
    for breach in breaches:
        yield Finding("lease", False, secrets.mask(f"{breach.path}: {breach.reason}", hidden))
    if seen and not breaches:
        yield Finding("lease", True, "holds")


def _any_work(site: Site, record: Record, task: Task, seen: Status | None) -> Finding:
    """A task with only a goal names nothing to prove, but a signal alone is not a delivery."""
    if outputs.own_changes(site, record, task, seen.head if seen else None):
        return Finding("work", True, "its commits change files")
    if outputs.has_new_report(record, task):
        return Finding("work", True, "it has written in reports/")
    return Finding("work", False, "nothing was delivered: no committed change, and no new report")


def _run(site: Site, record: Record, script: str, log: str) -> CheckRun:
    shown = secrets.mask(script, secrets.known(record.home))
    site.emit(Event("step", f"check: {shown}", record.name))
    daemons.stop(site, record, "check")
    command = as_agent.as_agent(site, record, ("sh", "-c", script), "check")
    outcome = project_hooks.logged(site, record, "check", command, Path(log))
    return CheckRun(
        shown, outcome.ok, outcome.status, round(outcome.seconds, 2), Path(log), outcome.tail
    )
