"""A pull request's title and text. `tasks` are those whose work is in it, oldest first.

A goal or an agent's note goes in a code block, where it cannot mention people or close issues.
"""

import re
from dataclasses import replace

from agenthome.git.runner import git
from agenthome.landing.candidate import Candidate
from agenthome.landing.commits import closing, wording
from agenthome.project.store import submissions
from agenthome.project.task import Task
from agenthome.tasks import reports
from agenthome.util.text import block, code, count, cut, printable

# People may write in the text too, so only what is between these lines is ever replaced.
_START, _END = "<!-- agenthome -->", "<!-- end of agenthome -->"
_OURS = re.compile(f"{_START}.*{_END}", re.DOTALL)
_MAX_TITLE = 72
_MAX_GOALS, _MAX_REPORT, _MAX_WHY = 20_000, 40_000, 1000  # GitHub takes 65,536 characters in all.


def title(work: Candidate, tasks: list[Task]) -> str:
    goals = wording.goals(work.context, tasks) or map(work.context.masked, _subjects(work)[:1])
    lines = [goal.strip().partition("\n")[0] for goal in goals]
    lines = [printable(" ".join(wording.without_marker(line).split())) for line in lines]
    if len(lines) > 1 and len("; ".join(lines)) > _MAX_TITLE:
        more = f", and {count(len(lines) - 1, 'more task')}"
        return cut(lines[0], _MAX_TITLE - len(more)) + more
    return cut("; ".join(lines), _MAX_TITLE) or work.agent.checkout.branch


def text(work: Candidate, tasks: list[Task]) -> str:
    """The last task's report also has the checks of the others."""
    context, name = work.context, work.agent.name
    sections = [f"The commit {code(work.commit)} is by the agent {code(name)}."]
    for task in tasks[:-1]:
        goal = cut(printable(task.spec.goal, keep="\n\t"), _MAX_GOALS // len(tasks))
        sections += [f"It includes the earlier task {code(task.id)}, whose goal was:", block(goal)]
    verdict = tasks[-1].attempt_by(name).verdict if tasks else None
    if verdict and (report := reports.load(context, name, verdict.report)):
        full = reports.markdown(replace(report, goal=cut(report.goal, _MAX_GOALS))).strip()
        if len(full) > _MAX_REPORT:
            full = f"Its verification report is long. It starts:\n\n{block(cut(full, _MAX_REPORT))}"
        sections.append(full)
    else:
        commits = cut("\n".join(_subjects(work)), _MAX_GOALS)
        sections += ["It had no task, so none was verified. Its commits are:", block(commits)]
    # A forge may copy this text into the message of a squash, where a code block means nothing.
    body = closing.disarmed(context.masked("\n\n".join([*sections, *_evidence(work)])), *tasks)
    closes = [f"Closes #{number}" for number in closing.numbers(tasks)]
    return "\n\n".join([_START, *closes, body, _END])


def updated(existing: str | None, ours: str) -> str:
    merged, found = _OURS.subn(lambda _: ours, existing or "")
    return merged if found else f"{existing or ''}\n\n{ours}".lstrip()


def _evidence(work: Candidate) -> list[str]:
    context, sections = work.context, ["## The landing check"]
    if work.evidence == "untested":
        return [*sections, "Evidence: **untested**. No check ran."]
    sections.append(f"Evidence: **{work.evidence}**.")
    if work.why:  # It has the names of the agent's files.
        sections.append(block(cut(work.why, _MAX_WHY)))
    passed = f"Merged with {code(work.branch_name)} at {code(work.main[:10])}, it passed:"
    return [*sections, passed, block(context.settings.land.command)]


def _subjects(work: Candidate) -> list[str]:
    log = ("log", "--reverse", "--no-merges", "--format=%s")
    merged = [s.commit for s in submissions.of_agent(work.agent) if s.landed and s.commit]
    return git(work.agent.repo, *log, work.commit, "--not", work.main, *merged, "--").lines
