"""What a commit of ours may say. Each function gives several messages, the best one first.

A project's rules cannot be read from its `commit-msg` hook, so it is asked about each in turn.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence

from agenthome.landing.commits.write import Commit
from agenthome.project.task import Task
from agenthome.util.text import cut, printable

_WIDTH, _SHORT, _MAX_GOAL = 72, 50, 600
_CONVENTIONAL = re.compile(r"(?P<type>[a-z]+)(?P<scope>\([^()\n]*\))?(?P<breaks>!?): ")


def trailers(task_ids: Iterable[str]) -> list[str]:
    return [f"Task: {task_id}" for task_id in task_ids]


def purpose(tasks: Sequence[Task], work: Sequence[Commit]) -> str:
    """What the work was for, in one line."""
    if tasks:
        return _subject(tasks[-1].spec.goal)
    return _subject(work[0].subject) if work else ""


def for_merge(
    branch: str, tasks: Sequence[Task], work: Sequence[Commit], recent: Sequence[Commit]
) -> list[str]:
    usual = f"Merge branch '{branch}'"
    if tasks:
        return [*for_work(tasks, work, recent), _message(usual, _goals(tasks))]
    subjects = _wrapped("\n".join(f"- {commit.subject}" for commit in work[:20]))
    summary = _subject(f"{usual}: {purpose(tasks, work)}".rstrip(": "))
    return [_message(summary, subjects), *_in_other_words(usual, subjects, work), usual]


def for_squash(
    branch: str, tasks: Sequence[Task], work: Sequence[Commit], recent: Sequence[Commit]
) -> list[str]:
    messages = _message(*(commit.message for commit in work))
    if tasks:
        return for_work(tasks, work, recent, messages)
    summary = purpose(tasks, work) or f"Land {branch}"
    return [messages or summary, *_in_other_words(summary, messages, work)]


def for_work(
    tasks: Sequence[Task], work: Sequence[Commit], recent: Sequence[Commit], details: str = ""
) -> list[str]:
    """For a commit whose subject is its task's goal."""
    summary = purpose(tasks, ()) or "Finish the work in progress"
    goals = _goals(tasks)
    if details == summary:
        details = ""
    body = details if goals.rstrip(".") in (summary, "") else _message(goals, details)
    plain, others = _message(summary, body), _in_other_words(summary, body, work)
    if _is_conventional(recent) or _is_conventional(work):
        return [others[0], plain, *others[1:]]
    return [plain, *others]


def for_sync(theirs: str, branch: str, work: Sequence[Commit]) -> list[str]:
    summary = f"Merge {theirs} into {branch}"
    return [summary, *_in_other_words(summary, "", work, "chore")]


def for_undo(verb: str, purpose: str, body: str, work: Sequence[Commit]) -> list[str]:
    """`verb` is Revert or Reapply, as git has them."""
    summary, body = f'{verb} "{_subject(purpose, _WIDTH - 10)}"', _wrapped(body)
    kind = "revert" if verb == "Revert" else None
    bare = _CONVENTIONAL.sub("", purpose, 1) if _CONVENTIONAL.match(purpose) else purpose
    others = _in_other_words(f"{verb} {bare}", body, work, kind)
    if kind is None and _is_conventional(work):  # A changelog should list the work again.
        return [others[0], _message(summary, body), *others[1:]]
    return [_message(summary, body), *others]


def _in_other_words(
    summary: str, body: str, work: Sequence[Commit], kind: str | None = None
) -> list[str]:
    """As a Conventional Commit, then in the way of the work's commits, which the hook has taken."""
    typed = summary
    if not _CONVENTIONAL.match(summary):
        typed = f"{kind or _type_of(work)}: {summary[:1].lower()}{summary[1:]}"
    choices = [_message(_subject(typed), body)]
    for subject in (commit.subject for commit in work[-1:]):
        # Such as `PROJ-12: `, `[core] ` or `net/http: `.
        if prefix := re.match(r"(\[[^]]*\]:? |\S+: |\S*[\d#]\S* |[^\w\s]+ )+", subject):
            choices.append(_message(_subject(prefix[0] + summary), body))
    short = _subject(f"chore: {summary.lower()}", _SHORT)
    return [*choices, short, _subject(summary, _SHORT)]


def _type_of(work: Sequence[Commit]) -> str:
    """The weightiest type among the work's commits, since a release's number may depend on it."""
    found = [match for commit in work if (match := _CONVENTIONAL.match(commit.subject))]
    if not found:
        return "chore"
    best = max(found, key=lambda match: (match["type"] == "feat", match["type"] == "fix"))
    return f"{best['type']}{best['scope'] or ''}{max(match['breaks'] for match in found)}"


def _is_conventional(commits: Sequence[Commit]) -> bool:
    return 2 * sum(bool(_CONVENTIONAL.match(commit.subject)) for commit in commits) > len(commits)


def _subject(text: str, width: int = _WIDTH) -> str:
    """The first line, or as much of it as fits."""
    line = next(filter(None, (row.lstrip("#*- \t") for row in text.splitlines())), "")
    line = printable(" ".join(line[: 4 * width].split()))
    if len(line) > width:
        line = textwrap.wrap(re.split(r"(?<=\w\w[.!?]) ", line)[0], width)[0]
    return line.rstrip(".,:; ")


def _goals(tasks: Sequence[Task]) -> str:
    """Only the first paragraph of each. The rest is often a log, or advice for the agent."""
    starts = (re.split(r"\n\s*\n", task.spec.goal[: 2 * _MAX_GOAL])[0] for task in tasks)
    return _message(*(_wrapped(cut(start.lstrip("#*- "), _MAX_GOAL)) for start in starts))


def _wrapped(text: str) -> str:
    lines = (printable(line.expandtabs()) for line in text.splitlines())
    return "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)


def _message(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
