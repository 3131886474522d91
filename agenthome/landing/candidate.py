"""Joining a delivery to main in the chosen strategy, without touching any checkout.

Here and in the gates, `main` is a commit of whichever branch the work lands on.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from agenthome.errors import CheckError, Fault, InputError, RefusedError, short_list
from agenthome.git import history, merged_work, objects, refs, trees, upstream
from agenthome.git.trees import Change
from agenthome.git.upstream import Upstream
from agenthome.landing.commits import closing, replay, wording, write
from agenthome.landing.commits.write import Commit, Person
from agenthome.landing.delivery import Delivery
from agenthome.project.agent import Agent
from agenthome.results import Evidence
from agenthome.results.tasks import Finding
from agenthome.util.text import count
from agenthome.util.value import Value


class CheckedCommit(Value):
    """A commit that `land.check` has run on."""

    commit: str
    what: str
    ending: str = "passed"
    log: Path | None = None
    """That of the step that failed."""


class Candidate(Delivery):
    """A delivery, with the commit that main would move to."""

    main: str
    """Main's tip or, in a batch, the result of the candidate before this one."""
    result: str
    """The same as `main` if that already has the work."""
    tree: str
    changes: list[Change]
    from_remote: str | None = None
    """A commit of the remote's main that the work brings along, since the local one lacks it."""
    evidence: Evidence = "untested"
    why: str = ""
    """Why it is proven, or only tested. Empty if nobody has asked for a proof."""
    checked: tuple[CheckedCommit, ...] = ()
    """The runs that the evidence comes from."""

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(change.path for change in self.changes)


def build(delivery: Delivery, main: str) -> Candidate:
    agent, tip, name = delivery.agent, delivery.commit, delivery.branch_name
    agent.announce("build the merge")
    stand_in = merged_work.main_for(agent.repo, tip, main)
    stand_in = merged_work.leaving_out(agent.repo, stand_in, delivery.left_behind)
    hint = f"Ask {agent.name} to merge {name} and resolve the conflicts."
    tree = merged_tree(agent, stand_in, tip, name, hint)
    changes = trees.changes(agent.repo, main, tree)
    followed = upstream.find(agent.context.git_config, delivery.branch)
    from_remote = _only_on(agent.repo, followed, tip, main)
    is_copied = delivery.strategy != "merge" or delivery.left_behind
    result = main
    if changes or not (is_copied or refs.is_ancestor(agent.repo, tip, stand_in)):
        result = _Join(delivery, main, stand_in, tree, from_remote).result()
    # A delivery that is checked again is a candidate already.
    work = {name: getattr(delivery, name) for name in Delivery.__struct_fields__}
    return Candidate(
        **work, main=main, result=result, tree=tree, changes=changes, from_remote=from_remote
    )


def merged_tree(agent: Agent, ours: str, theirs: str, main_name: str, hint: str) -> str:
    """Merge the agent's commit and main's, in either order. A conflict is a `CheckError`."""
    tree, paths = trees.merge(agent.repo, ours, theirs)
    if paths:
        message = f"{agent.name} and {main_name} conflict in {short_list(paths, 20)}"
        raise CheckError("conflict", message, hint, between=(agent.name, main_name), paths=paths)
    return tree


def remotes_ahead(agent: Agent, branch: str, tip: str, main: str) -> list[Upstream]:
    """The remotes' branches of which `tip` has commits that the local one lacks."""
    remotes = upstream.with_fork(agent.context.git_config, branch)
    return [remote for remote in remotes if _only_on(agent.repo, remote, tip, main)]


def _only_on(repo: Path, remote: Upstream | None, tip: str, main: str) -> str | None:
    """The newest commit of `tip` that the remote's branch has, if the local one lacks it."""
    fetched = remote.fetched_tip(repo) if remote else None
    shared = refs.merge_base(repo, tip, fetched) if fetched and fetched != main else None
    return None if shared is None or refs.is_ancestor(repo, shared, main) else shared


def _end_of_line(commit: str, parents: dict[str, list[str]]) -> str:
    """Follow first parents for as long as they are known."""
    while parents.get(commit):
        commit = parents[commit][0]
    return commit


class _Join:
    """Makes the commits that put the work on main. Main is always on their first-parent line."""

    def __init__(
        self, delivery: Delivery, main: str, stand_in: str, tree: str, from_remote: str | None
    ) -> None:
        self._delivery, self._agent, self._context = delivery, delivery.agent, delivery.context
        self._main, self._stand_in, self._tree = main, stand_in, tree
        self._from_remote, self._given = from_remote, delivery.options.message
        self._trailers = wording.trailers(task.id for task in delivery.tasks)
        self._closes = closing.trailers(delivery.tasks)

    def result(self) -> str:
        delivery, strategy = self._delivery, self._delivery.strategy
        if self._can_fast_forward():
            return delivery.commit
        if strategy != "merge" or delivery.left_behind:
            self._refuse_to_copy_remotes_commits()
        if strategy == "rebase" and self._given and len(self._work) > 1:
            message = f"a rebase keeps {count(len(self._work), 'commit')}, and -m is for one"
            raise InputError("usage", message, "Leave out -m, or add `--strategy squash`.")
        if not delivery.options.moves_main:  # Nobody keeps it, so it needs no message or author.
            parents = (self._main, delivery.commit)
            return objects.internal_commit(self._agent.repo, self._tree, parents, "Trial merge")
        if strategy == "rebase":
            return self._copies(self._given, self._closes)
        return self._merge() if strategy == "merge" else self._squash()

    def _can_fast_forward(self) -> bool:
        delivery, strategy = self._delivery, self._delivery.strategy
        setting = self._context.git_config.get("merge.ff", "").lower()
        if strategy == "squash" or self._given or delivery.left_behind:
            return False
        if strategy == "merge" and setting in ("false", "no", "off", "0"):
            return False
        if self._closes and delivery.options.moves_main:  # Some commit must close the issue.
            messages = "\n".join(commit.message for commit in self._work)
            if not closing.closes_all(messages, delivery.tasks):
                return False
        parents = history.parents_since(self._agent.repo, [delivery.commit], self._first_parent)
        if strategy == "rebase" and any(len(of_commit) > 1 for of_commit in parents.values()):
            return False
        # Only the last commit is checked, and `git revert` of it must take back the whole land.
        if strategy == "merge" and len(parents) > 1:
            return False
        return _end_of_line(delivery.commit, parents) == self._first_parent

    @cached_property
    def _first_parent(self) -> str:
        """Main, or the remote's main if that goes on from it. Both then keep their line."""
        theirs = self._from_remote
        if theirs:
            parents = history.parents_since(self._agent.repo, [theirs], self._main)
            if _end_of_line(theirs, parents) == self._main:
                return theirs
        return self._main

    def _refuse_to_copy_remotes_commits(self) -> None:
        delivery, name, branch = self._delivery, self._agent.name, self._delivery.branch
        for remote in remotes_ahead(self._agent, branch, delivery.commit, self._main):
            message = (
                f"{name}'s branch has commits of {remote} that your {branch} lacks, "
                f"and a {delivery.strategy} would copy them"
            )
            hint = f"Bring those into {branch} first, or land with `--strategy merge`."
            if self._from_remote:
                hint = "Run `agenthome pull`, then land again."
            error = RefusedError("main_behind", message, hint)
            error.fault = Fault.TEAM
            raise error

    def _merge(self) -> str:
        tip = self._copies() if self._delivery.left_behind else self._delivery.commit
        branch = self._agent.checkout.branch
        message = self._message(wording.for_merge(branch, self._goals, self._work, self._recent))
        return write.commit(self._context, self._tree, (self._first_parent, tip), message)

    def _squash(self) -> str:
        branch = self._agent.checkout.branch
        author = write.author_for(self._agent)
        choices = wording.for_squash(branch, self._goals, self._work, self._recent)
        message = self._message(choices, author, wording.credits(self._work, author))
        return write.commit(self._context, self._tree, (self._main,), message, author)

    def _copies(self, given: str | None = None, on_last: Sequence[str] = ()) -> str:
        def message_of(commit: Commit, is_last: bool) -> str:
            trailers = [*self._trailers, *(on_last if is_last else ())]
            choices = [self._context.masked(given) if given else commit.message]
            try:
                return write.accepted_message(
                    self._context, choices, self._recent, commit.author, trailers
                )
            except CheckError as error:
                if not given:
                    self._blame_agent(error)
                raise

        return replay.onto(self._agent, self._main, self._work, self._tree, message_of)

    def _blame_agent(self, error: CheckError) -> None:
        said = str(error.details["output"])
        error.details["finding"] = Finding("land", False, f"{error}; reword that commit", said)
        error.fault = Fault.WORK
        error.advice = f"Ask {self._agent.name} to reword it, or land with `--strategy squash`."

    def _message(
        self, choices: list[str], author: Person | None = None, credits: Sequence[str] = ()
    ) -> str:
        trailers = [*self._trailers, *self._closes, *credits]
        if self._given:
            choices = [self._context.masked(self._given)]
        return write.accepted_message(self._context, choices, self._recent, author, trailers)

    @cached_property
    def _goals(self) -> list[str]:
        return wording.goals(self._context, self._delivery.tasks)

    @cached_property
    def _work(self) -> list[Commit]:
        others = filter(None, (self._stand_in, self._from_remote))
        return write.read(self._agent.repo, self._delivery.commit, "--not", *others)

    @cached_property
    def _recent(self) -> list[Commit]:
        return write.recent(self._agent.repo, self._main)
