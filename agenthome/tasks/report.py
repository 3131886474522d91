"""The delivery report. It is kept in the store, so it outlives the agent."""

import platform
from dataclasses import dataclass
from pathlib import Path

from agenthome.git.runner import git
from agenthome.state import jsonfile
from agenthome.state.agents import Record
from agenthome.state.context import Site
from agenthome.state.task_store import Task
from agenthome.util import files
from agenthome.util.text import block, code
from agenthome.version import VERSION


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class CheckRun:
    command: str
    ok: bool
    status: int | None
    """None if it ran out of time."""
    seconds: float
    log: Path
    tail: tuple[str, ...]

    @property
    def result(self) -> str:
        ending = "timed out" if self.status is None else f"exit status {self.status}"
        return f"{ending} after {self.seconds:.1f} s"


@dataclass(frozen=True)
class Claim:
    time: str
    commit: str | None
    note: str


@dataclass(frozen=True)
class Report:
    """Everything here was verified, except `claimed`, which is the agent's own word."""

    ok: bool
    agent: str
    task: str
    goal: str
    time: str
    branch: str | None
    start: str | None
    end: str | None
    changed: tuple[str, ...]
    uncommitted: tuple[str, ...]
    findings: tuple[Finding, ...]
    checks: tuple[CheckRun, ...]
    tools: dict[str, str]
    claimed: Claim | None
    path: Path
    """The Markdown form. The JSON form is beside it."""
    warnings: tuple[str, ...] = ()
    """Reasons to trust the checks less. They do not change the verdict."""

    @property
    def failures(self) -> list[str]:
        found = [f"{item.subject}: {item.detail}" for item in self.findings if not item.ok]
        return found + [f"{run.command}: {run.result}" for run in self.checks if not run.ok]


def new_stem(site: Site, record: Record, task: Task) -> Path:
    """Each verification has files of its own, so a pass does not erase an earlier failure."""
    folder = site.store / "reports" / record.name.lower()
    return folder / f"{task.id}-{len(list(folder.glob(f'{task.id}-*.json'))) + 1}"


def tool_versions(site: Site, record: Record) -> dict[str, str]:
    versions = {
        "agenthome": VERSION,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
    }
    if record.slot:
        versions["git"] = git(site.repo, "version").text.removeprefix("git version ")
    return versions


def store(report: Report) -> None:
    files.write(report.path, _markdown(report))
    jsonfile.save(report.path.with_suffix(".json"), report)


def _markdown(report: Report) -> str:
    sections = [
        f"# Delivery report for {code(report.agent)}: {'verified' if report.ok else 'failed'}",
        f"Task {code(report.task)}, judged at {report.time}. The goal was:",
        block(report.goal),
        "## Verified",
        "\n".join(f"- {_mark(f.ok)} {code(f.subject)}: {code(f.detail)}" for f in report.findings),
    ]
    if report.branch:
        sections += [
            f"### Changes on {code(report.branch)}",
            f"From {code(report.start)} to {code(report.end)}.",
            "\n".join(f"- {code(path)}" for path in report.changed),
            "\n".join(f"- {code(path)} (not committed)" for path in report.uncommitted),
        ]
    for run in report.checks:
        sections += [f"### Check: {_mark(run.ok)}", block(run.command)]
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
    at = f"The agent signalled at {code(claim.time)}{commit}"
    return [f"{at}, with this note:", block(claim.note)] if claim.note else [f"{at}, with no note."]


def _mark(ok: bool) -> str:
    return "passed" if ok else "**failed**"
