"""The words that close an issue, once a commit or a pull request with them is on a forge's main."""

import re
from collections.abc import Iterable

from agenthome.project.task import Task

# GitHub's keywords, and Gitea's by default.
_CLOSES = r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
_REFERENCE = r"(?:[\w.-]{1,100}/[\w.-]{1,100})?[#!]\d|gh-\d|https?://\S{1,300}/(?:issues|pulls?)/\d"
_KEYWORD = rf"(?:{_CLOSES}|\breopen(?:s|ed)?)(?:[\s:*_]++|(?=#))"
# A reference that starts a goal counts too, since its subject may get `fix: ` in front.
_START = r"\A\s*+(?:[#*+-]++\s++)?"
_BEFORE_REFERENCE = re.compile(rf"(?:{_KEYWORD}|{_START})(?={_REFERENCE})", re.IGNORECASE)
_SKIPS_CI = re.compile(r"\[(skip[ -]\w+|\w+[ -]skip|no ci)\]|\b(skip-checks):", re.IGNORECASE)


def numbers(tasks: Iterable[Task]) -> list[int]:
    return list(dict.fromkeys(task.spec.issue.number for task in tasks if task.spec.issue))


def trailers(tasks: Iterable[Task]) -> list[str]:
    """With the colon, git reads it as a trailer. Both forges allow one."""
    return [f"Closes: #{number}" for number in numbers(tasks)]


def closes_all(message: str, tasks: Iterable[Task]) -> bool:
    """Only the form that both forges take counts."""
    patterns = (rf"(?:^|[\s(]){_CLOSES}:? #{n}(?:[.,]?(?:\s|$)|\))" for n in numbers(tasks))
    return all(re.search(pattern, message, re.IGNORECASE) for pattern in patterns)


def disarmed(text: str, *tasks: Task) -> str:
    """Text from an issue or the backlog gives the forge no orders.

    `Fix #7` becomes `Fix item #7`, and `[skip ci]` becomes `(skip ci)`.
    A goal that a person typed for one agent is left as it is.
    """
    if any(task.in_backlog or task.spec.issue for task in tasks):
        text = _SKIPS_CI.sub(r"(\1\2)", text)
        return _BEFORE_REFERENCE.sub(lambda before: f"{before[0].rstrip(' ')} item ", text).strip()
    return text
