"""The delivery report. It is kept in the store, so it outlives the agent."""

import platform
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agenthome.git import runner
from agenthome.git.status import Status
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import secrets
from agenthome.project.store.stored import Stored
from agenthome.project.store.task_store import Assignment
from agenthome.results.tasks import CheckRun, Claim, Finding, Report
from agenthome.tasks import outputs
from agenthome.util import files
from agenthome.util.text import block, code, now
from agenthome.version import VERSION

_REPORT = Stored("{}.json", Report)


def new_file_stem(agent: Agent, task_id: str) -> Path:
    """Each verification has files of its own, so a pass does not erase an earlier failure."""
    folder = _folder(agent.context, agent.name)
    number = len(list(folder.glob(f"{task_id}-*.json"))) + 1
    return folder / f"{task_id}-{number}"


def load(context: Context, agent: str, path: Path | None) -> Report | None:
    """The repo may have moved since `path` was stored, so only its last part is used."""
    report = _REPORT.load(_folder(context, agent), path.stem) if path else None
    return with_our_paths(context, agent, report) if report else None


def with_our_paths(context: Context, agent: str, report: Report) -> Report:
    """A report that was made on a host names its files there. Their copies have the same names."""
    folder = _folder(context, agent)
    checks = tuple(replace(run, log=folder / run.log.name) for run in report.checks)
    return replace(report, path=folder / report.path.name, checks=checks)


def write(
    agent: Agent,
    assignment: Assignment,
    status: Status | None,
    findings: Sequence[Finding],
    checks: Sequence[CheckRun],
    warnings: tuple[str, ...] = (),
) -> Report:
    task, signal, head = assignment.task, assignment.signal, status.head if status else None
    masked = partial(secrets.mask, secrets=secrets.to_mask_for(agent.store, agent.home))
    report = Report(
        ok=all(finding.ok for finding in findings) and all(run.ok for run in checks),
        agent=agent.name,
        task=task.id,
        goal=assignment.spec.goal,
        time=now(),
        branch=agent.record.branch,
        start=assignment.baseline.revision,
        end=head,
        changed=tuple(map(masked, outputs.own_changes(agent, assignment.baseline, head))),
        uncommitted=tuple(map(masked, sorted(status.uncommitted) if status else ())),
        findings=tuple(findings),
        checks=tuple(checks),
        tools=_tool_versions(agent),
        claimed=Claim(signal.time, signal.commit, masked(signal.note)) if signal else None,
        path=new_file_stem(agent, task.id).with_suffix(".md"),
        warnings=warnings,
    )
    files.write(report.path, markdown(report))
    _REPORT.save(report.path.parent, report, report.path.stem)
    return report


def _folder(context: Context, agent: str) -> Path:
    return context.store / "reports" / agent.lower()


def _tool_versions(agent: Agent) -> dict[str, str]:
    versions = {
        "agenthome": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
    }
    if agent.has_worktree:
        versions["git"] = runner.banner().removeprefix("git version ")
    return versions


def markdown(report: Report) -> str:
    findings = [
        f"- {_pass_or_fail(finding.ok)} {code(finding.subject)}: {code(finding.detail)}"
        for finding in report.findings
    ]
    sections = [
        f"# Delivery report for {code(report.agent)}: {'verified' if report.ok else 'failed'}",
        f"Task {code(report.task)}, judged at {report.time}. The goal was:",
        block(report.goal),
        "## Verified",
        "\n".join(findings),
        *(block(finding.quoted) for finding in report.findings if finding.quoted),
    ]
    if report.branch:
        sections += [
            f"### Changes on {code(report.branch)}",
            f"From {code(report.start)} to {code(report.end)}.",
            "\n".join(f"- {code(path)}" for path in report.changed),
            "\n".join(f"- {code(path)} (not committed)" for path in report.uncommitted),
        ]
    for run in report.checks:
        sections += [f"### Check: {_pass_or_fail(run.ok)}", block(run.command)]
        if run.failures:
            sections += ["These tests failed:", "\n".join(f"- {code(n)}" for n in run.failures)]
        sections += [f"It ended with {run.result}. The log is {code(run.log.name)}, and ends:"]
        sections += [block("\n".join(run.tail))]
    if report.warnings:
        sections += ["### Warnings", "\n".join(f"- {code(text)}" for text in report.warnings)]
    sections += ["### Tools", "\n".join(f"- {name} {code(v)}" for name, v in report.tools.items())]
    sections += ["## Claimed, not verified", *_claims(report.claimed)]
    return "\n\n".join(filter(None, sections)) + "\n"


def _claims(claim: Claim | None) -> list[str]:
    if claim is None:
        return ["The agent gave no signal."]
    commit = f", at {code(claim.commit)}" if claim.commit else ""
    signalled = f"The agent signalled at {code(claim.time)}{commit}"
    if claim.note:
        return [f"{signalled}, with this note:", block(claim.note)]
    return [f"{signalled}, with no note."]


def _pass_or_fail(ok: bool) -> str:
    return "passed" if ok else "**failed**"
