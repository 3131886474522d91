"""A pull request's title and text.

A goal or an agent's note goes in a code block, where it cannot mention people or close issues.
"""

import re
from dataclasses import replace

from agenthome.git.runner import git
from agenthome.landing.delivery import Delivery
from agenthome.project.context import Context
from agenthome.project.store import submissions, task_store
from agenthome.tasks import reports
from agenthome.util.text import block, code, cut, printable

# People may write in the text too, so only what is between these lines is ever replaced.
_START, _END = "<!-- agenthome -->", "<!-- end of agenthome -->"
_OURS = re.compile(f"{_START}.*{_END}", re.DOTALL)
_MAX_TITLE = 72
_MAX_PART = 20_000  # GitHub takes 65,536 characters in all.


def title(context: Context, delivery: Delivery) -> str:
    if delivery.assignment:
        summary = delivery.assignment.spec.goal
    else:
        summary = next(iter(_subjects(context, delivery)), delivery.checkout.branch)
    first_line = " ".join(context.masked(summary).strip().partition("\n")[0].split())
    return cut(printable(first_line.lstrip("# ")), _MAX_TITLE) or delivery.checkout.branch


def text(context: Context, delivery: Delivery, check: str) -> str:
    name, assignment = delivery.agent.name, task_store.open_assignment(delivery.agent)
    verdict = assignment.attempt.verdict if assignment else None
    sections = [f"The commit {code(delivery.commit)} is by the agent {code(name)}."]
    if verdict and (report := reports.load(context, name, verdict.report)):
        full = reports.markdown(replace(report, goal=cut(report.goal, _MAX_PART)))
        if len(full) > 2 * _MAX_PART:
            full = (
                f"Its verification report is long. It starts:\n\n{block(cut(full, 2 * _MAX_PART))}"
            )
        sections.append(full.strip())
    else:
        commits = cut("\n".join(_subjects(context, delivery)), _MAX_PART)
        sections += ["It had no task, so none was verified. Its commits are:", block(commits)]
    if check:
        merged_with = f"{code(context.main_name)} at {code(context.main_tip()[:10])}"
        sections += ["## The landing check", f"Merged with {merged_with}, it passed:", block(check)]
    return context.masked("\n\n".join([_START, *sections, _END]))


def updated(existing: str | None, ours: str) -> str:
    merged, found = _OURS.subn(lambda _: ours, existing or "")
    return merged if found else f"{existing or ''}\n\n{ours}".lstrip()


def _subjects(context: Context, delivery: Delivery) -> list[str]:
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%s")
    merged = [s.commit for s in submissions.of_agent(delivery.agent) if s.landed and s.commit]
    return git(
        context.repo, *log, delivery.commit, "--not", context.main_tip(), *merged, "--"
    ).lines
