"""Reading commits, and making new ones that follow the project's rules."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from agenthome.errors import CheckError, InputError
from agenthome.git import gitconfig, objects
from agenthome.git.runner import git
from agenthome.landing.commits import message_hook
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.util.text import cut
from agenthome.util.value import Value

_TRAILER = re.compile(r"([A-Z][\w-]*|\w+-[\w-]+|BREAKING CHANGE): .*")
_SIGN_OFF = "Signed-off-by"
_RECENT = 20


class Person(Value):
    name: str
    email: str
    date: str = ""
    """When it is empty, git takes the current time."""

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"

    @property
    def as_author(self) -> dict[str, str]:
        date = {"GIT_AUTHOR_DATE": self.date} if self.date else {}
        return {"GIT_AUTHOR_NAME": self.name, "GIT_AUTHOR_EMAIL": self.email, **date}


class Commit(Value):
    id: str
    parent: str
    """Empty for a root commit."""
    tree: str
    author: Person
    message: str

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def read(repo: Path, *revisions: str) -> list[Commit]:
    """These commits without the merges, oldest first."""
    fields = ("%H", "%P", "%T", "%an", "%ae", "%ad", "%B")
    options = ("--reverse", "--topo-order", "--no-merges", "--date=raw", "-z")
    log = git(repo, "log", *options, f"--format={'%n'.join(fields)}", *revisions, "--")
    rows = (row.split("\n", len(fields) - 1) for row in log.fields)
    return [
        Commit(commit, parent, tree, Person(name, email, date), message.strip())
        for commit, parent, tree, name, email, date, message in rows
    ]


def recent(repo: Path, main: str) -> list[Commit]:
    """The commits that show how the project writes its messages."""
    return read(repo, f"-{_RECENT}", main)


def author_for(agent: Agent) -> Person | None:
    """None stands for whoever runs the command."""
    if agent.context.settings.agent_author:
        return Person(agent.name, agent.record.author_email)
    return None


def commit(
    context: Context, tree: str, parents: Sequence[str], message: str, author: Person | None = None
) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    if gitconfig.is_true(context.git_config.get("commit.gpgsign")):
        options.append("-S")  # Unlike `git commit`, `git commit-tree` ignores that setting.
    text, env = objects.as_lines([message]), author.as_author if author else None
    return git(context.repo, "commit-tree", *options, tree, stdin=text, env=env).text


def check_given(message: str | None) -> None:
    if message is not None and (not message.strip() or "\0" in message):
        hint = "Write one, or leave out -m."
        raise InputError("usage", "the message is empty, or not text", hint)


def accepted_message(
    context: Context,
    choices: Sequence[str],
    examples: Sequence[Commit],
    author: Person | None = None,
    trailers: Sequence[str] = (),
) -> str:
    """The first of these messages that the `commit-msg` hook accepts, as the hook leaves it.

    It has a sign-off if most of the `examples` do, or if the hook takes it only with one.
    """
    is_usual = 2 * sum(f"\n{_SIGN_OFF}: " in c.message for c in examples) > len(examples)
    is_usual |= gitconfig.is_true(context.git_config.get("format.signoff"))

    sign_offs = cache(lambda: _sign_offs(context, author))

    def variants() -> Iterator[str]:
        for choice in choices:
            if not is_usual:
                yield _with_trailers(choice, trailers, ())
            yield _with_trailers(choice, trailers, sign_offs())

    if not message_hook.exists(context):
        return next(variants())
    author, refusals = author or identity(context, "AUTHOR"), []
    for message in dict.fromkeys(variants()):
        is_accepted, text = message_hook.run(context, message, author.as_author)
        if is_accepted:
            return text
        refusals.append(text)
    subject = cut(choices[0].partition("\n")[0], 80)
    raise CheckError(
        "message_refused",
        f'the project\'s commit-msg hook refuses the message "{subject}"',
        "Give a message that it accepts, with -m.",
        output=context.masked(cut(refusals[0], 2000)),
    )


def _sign_offs(context: Context, author: Person | None) -> list[str]:
    """Some checks want the author's, and others the committer's."""
    people = (identity(context, "COMMITTER"), author or identity(context, "AUTHOR"))
    return [f"{_SIGN_OFF}: {person}" for person in people]


def identity(context: Context, role: Literal["AUTHOR", "COMMITTER"]) -> Person:
    """Whom git would name, for whoever runs the command."""
    name, _, rest = git(context.repo, "var", f"GIT_{role}_IDENT").text.partition(" <")
    return Person(name, rest.partition(">")[0])


def split_trailers(message: str) -> tuple[str, list[str]]:
    text, _, end = message.strip().rpartition("\n\n")
    if text and all(map(_TRAILER.fullmatch, end.splitlines())):
        return text, end.splitlines()
    return message.strip(), []


def _with_trailers(message: str, first: Sequence[str], last: Sequence[str]) -> str:
    """Put trailers before and after those that the message has."""
    text, own = split_trailers(message)
    return "\n\n".join([text, "\n".join(dict.fromkeys([*first, *own, *last]))]).strip()
