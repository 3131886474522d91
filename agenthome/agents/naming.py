"""Making up an agent's name from its prompt."""

import os
import re
import unicodedata
from collections.abc import Iterator
from itertools import count

from agenthome.agents.team_fit import branch_names_conflict
from agenthome.git import refs
from agenthome.project.context import Context
from agenthome.project.store import records
from agenthome.util.text import slug

_MAX_READ = 2000
_WEAK_ENDING = re.compile(
    r"(-(a|an|and|as|at|by|for|from|if|in|is|it|of|on|or|so|that|the|to|when|with))+$"
)


def candidates(prompt: str | None) -> Iterator[str]:
    """The name for this prompt, and then the same with a number."""
    stem = "agent" if prompt is None else _from_prompt(prompt) or "task"
    yield stem
    for number in count(2):
        yield f"{stem}-{number}"


def _from_prompt(prompt: str) -> str:
    """The first words of the first line that has Latin letters or digits."""
    for line in prompt[:_MAX_READ].splitlines():
        # This takes the accents off, and keeps a word whole if it has a letter that ASCII lacks.
        plain = unicodedata.normalize("NFKD", line.casefold())
        plain = re.sub(r"[\u0300-\u036f'\u2019]|[^\W\x00-\x7f]", "", plain)
        name = slug(plain)
        if name and name != slug(plain, _MAX_READ):  # It was cut in the middle of a sentence.
            return _WEAK_ENDING.sub("", name)
        if name:
            return name
    return ""


def is_taken(context: Context, name: str) -> bool:
    """Whether an agent, live or retired, has this name, or its home or its branch is in use."""
    if context.has_agent(name) or records.has_archive(context.store, name):
        return True
    if os.path.lexists(context.homes / name):
        return True
    branch = context.settings.branch_prefix + name
    return any(branch_names_conflict(branch, other) for other in _names_in_git(context))


def _names_in_git(context: Context) -> Iterator[str]:
    """A tag's name would make the branch ambiguous, and `submit` would meet a remote's branch."""
    if not context.has_repo:
        return
    yield "HEAD"
    for ref in refs.listing(context.repo, refs.HEADS, "refs/tags/"):
        yield ref.split("/", 2)[2]
    for ref in refs.listing(context.repo, "refs/remotes/"):
        yield ref.split("/", 3)[-1]
    for agent in context.agents():  # One that is being added has no branch yet.
        if agent.record.branch:
            yield agent.record.branch
