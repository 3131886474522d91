"""What a commit of ours may say. Each function gives several messages, the best one first.

A project's rules cannot be read from its `commit-msg` hook, so it is asked about each in turn.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence

from agenthome.landing.commits import closing
from agenthome.landing.commits.write import Commit, Person, split_trailers
from agenthome.project.context import Context
from agenthome.project.task import Task
from agenthome.util.text import cut, printable

_WIDTH, _SHORT, _SHORTEST, _MAX_GOAL = 72, 50, 40, 600
_WRAPPER = textwrap.TextWrapper(_WIDTH, break_on_hyphens=False, break_long_words=False)
_REAPPLIES = re.compile("Reapplies: ")
_CONVENTIONAL = re.compile(r"(?P<type>[a-z]+)(?P<scope>\([^()\n]*\))?(?P<breaks>!?): ")
# Such as `PROJ-12: `, `[core] ` or `net/http: `, and ` (PROJ-12)` or ` #12`.
_BEFORE_WORDS = re.compile(r"(\[[^]]{,30}\]:? |\S+: |\S*[\d#]\S* |[^\w\s]+ ){1,3}")
_AFTER_WORDS = re.compile(r" (\([^()]{,30}\)|\[[^]]{,30}\]|[\w/]{,20}[#-]\d{1,9})$")


def trailers(task_ids: Iterable[str]) -> list[str]:
    return [f"Task: {task_id}" for task_id in task_ids]


def credits(work: Iterable[Commit], author: Person | None) -> list[str]:
    """For one commit that has the work of several. With no `author`, all commits are yours."""
    others = {str(commit.author) for commit in work} - {str(author)} if author else ()
    return [f"Co-authored-by: {other}" for other in sorted(others)]


def reapplies(commit: str) -> str:
    """This trailer marks a message that says nothing of the work, which a squash leaves out."""
    return f"Reapplies: {commit}"


def goals(context: Context, tasks: Iterable[Task]) -> list[str]:
    """Secrets are masked first, since a line break or a cut would hide one from the mask."""
    return [closing.disarmed(context.masked(task.spec.goal), task) for task in tasks]


def purpose(goals: Sequence[str], work: Sequence[Commit]) -> str:
    """What the work was for, in one line."""
    if goals:
        return _subject(goals[-1])
    return _subject(work[0].subject) if work else ""


def for_merge(
    branch: str, goals: Sequence[str], work: Sequence[Commit], recent: Sequence[Commit]
) -> list[str]:
    usual = f"Merge branch '{branch}'"
    if goals:
        return [*for_work(goals, work, recent), _message(usual, *map(_start_of, goals))]
    subjects = _wrapped("\n".join(f"- {commit.subject}" for commit in work[:20]))
    summary = _subject(f"{usual}: {purpose(goals, work)}".rstrip(": "))
    return [_message(summary, subjects), usual, *_in_other_words(usual, subjects, work)]


def for_squash(
    branch: str, goals: Sequence[str], work: Sequence[Commit], recent: Sequence[Commit]
) -> list[str]:
    messages = joined(work)
    if goals:
        return for_work(goals, work, recent, messages)
    summary = purpose(goals, work) or f"Land {branch}"
    return [messages or summary, *_in_other_words(summary, messages, work)]


def joined(work: Sequence[Commit]) -> str:
    """The messages of several commits as one, with all of their trailers at its end."""
    parts = [split_trailers(commit.message) for commit in work]
    trailers = dict.fromkeys(line for _, lines in parts for line in lines)
    texts = [text for text, lines in parts if not any(map(_REAPPLIES.match, lines))]
    return _message(*(texts or [text for text, _ in parts]), "\n".join(trailers))


def for_work(
    goals: Sequence[str], work: Sequence[Commit], recent: Sequence[Commit], details: str = ""
) -> list[str]:
    """For a commit whose subject is its task's goal."""
    summary = purpose(goals, ()) or "Finish the work in progress"
    starts = [_start_of(goal) for goal in goals]
    if goals and without_marker(goals[-1].partition("\n")[0]).rstrip(".,:; ") == summary:
        starts[-1] = starts[-1].partition("\n")[2]
    body = _message(*starts, *(part for part in details.split("\n\n") if part != summary))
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
    """As a Conventional Commit, then like the work's last one, which the hook has taken."""
    typed = summary
    if not _CONVENTIONAL.match(summary):
        first, space, rest = summary.partition(" ")
        typed = f"{kind or _type_of(work)}: {first.lower()}{space}{rest}"
    choices = [_message(_subject(typed), body)]
    if work:
        before, after = _BEFORE_WORDS.match(work[-1].subject), _AFTER_WORDS.search(work[-1].subject)
        prefix, suffix = before[0] if before else "", after[0] if after else ""
        # The hook may also limit the length, and has taken that of this subject.
        for width in (_WIDTH, max(len(work[-1].subject), _SHORTEST)) if prefix or suffix else ():
            choices.append(_message(_subject(prefix + summary, width - len(suffix)) + suffix, body))
    choices += [_subject(f"chore: {summary.lower()}", _SHORT), _subject(summary, _SHORT)]
    if work and kind != "revert":  # On a revert, the work's own subject would mislead.
        choices.append(_message(work[-1].subject, summary, body))
    return choices


def _type_of(work: Sequence[Commit]) -> str:
    """The weightiest type among the work's commits, since a release's number may depend on it."""
    found = [match for commit in work if (match := _CONVENTIONAL.match(commit.subject))]
    if not found:
        return "chore"
    best = max(found, key=lambda match: (match["type"] == "feat", match["type"] == "fix"))
    return f"{best['type']}{best['scope'] or ''}{max(match['breaks'] for match in found)}"


def _is_conventional(commits: Sequence[Commit]) -> bool:
    return 2 * sum(bool(_CONVENTIONAL.match(commit.subject)) for commit in commits) > len(commits)


def without_marker(line: str) -> str:
    """Without what makes it a heading or an item in Markdown."""
    return re.sub(r"^(#+|[-*+]( \[ \])?)(\s+|$)", "", line.strip())


def _subject(text: str, width: int = _WIDTH) -> str:
    """The first line, or else its first sentence, or as many words as fit."""
    line = next(filter(None, map(without_marker, text.splitlines())), "")
    line = printable(" ".join(line[: 4 * width].split()))
    if len(line) > width:
        line = re.split(r"(?<=\w\w[.!?]) ", line)[0]
    if len(line.rstrip(".")) > width:
        line = textwrap.wrap(line, width - 1)[0].rstrip(".,:;…") + "…"
    return line.rstrip(".,:; ")


def _start_of(goal: str) -> str:
    """Only its first paragraph. The rest is often a log, or advice for the agent."""
    start = re.split(r"\n\s*\n", goal[: 2 * _MAX_GOAL])[0]
    return _wrapped(cut(without_marker(start), _MAX_GOAL))


def _wrapped(text: str) -> str:
    lines = (printable(line.expandtabs()) for line in text.splitlines())
    return "\n".join(_WRAPPER.fill(line) for line in lines)


def _message(*paragraphs: str) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, paragraphs)))
