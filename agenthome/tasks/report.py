"""The delivery report. It is kept in the store, so it outlives the agent."""

import platform
from pathlib import Path

from agenthome.git.runner import git
from agenthome.results import Claim, Report, Task
from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files
from agenthome.util.text import block, code
from agenthome.version import VERSION


def new_file_stem(context: Context, record: Record, task: Task) -> Path:
    """Each verification has files of its own, so a pass does not erase an earlier failure."""
    folder = context.store / "reports" / record.name.lower()
    return folder / f"{task.id}-{len(list(folder.glob(f'{task.id}-*.json'))) + 1}"


def tool_versions(context: Context, record: Record) -> dict[str, str]:
    versions = {
        "agenthome": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
    }
    if record.has_worktree:
        versions["git"] = git(context.repo, "version").text.removeprefix("git version ")
    return versions


def store(report: Report) -> None:
    files.write(report.path, _markdown(report))
    jsonfile.save(report.path.with_suffix(".json"), report)


def _markdown(report: Report) -> str:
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
