"""`Agent`: the handle through which all code reaches one agent."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.project.store import records
from agenthome.project.store.records import Record
from agenthome.project.store.stored import Stored
from agenthome.results.progress import Event
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.project.context import Context
    from agenthome.project.site import Site


_BASE = Stored("base.json", tuple[str, ...], field="branches")


class Checkout(Value):
    """The git side of an agent that has a worktree."""

    slot: str
    """The name of the git dir. It is random and never reused, so it identifies the owner."""
    path: Path
    git_dir: Path
    branch: str
    base: str
    """The commit that the agent started from."""


class Agent:
    """An agent's record as it was read, and the team that it belongs to. It never changes."""

    def __init__(self, context: "Context", record: Record) -> None:
        self.context, self.store, self.record = context, context.store, record
        self.id, self.name, self.home = record.id, record.name, record.home
        self.host, self.operation = record.host, record.operation
        self.has_worktree = record.slot is not None
        self.has_worktree_here = self.has_worktree and self.host is None
        """Whether this process can open the worktree. If not, use `at_site`."""
        self.is_isolated = record.sandbox or self.host is not None
        """Whether it shares nothing with the lead: it is in the strict sandbox, or on a host."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Agent) and other.record == self.record

    def __hash__(self) -> int:
        return hash(self.id)

    @cached_property
    def checkout(self) -> Checkout:
        slot, branch, base = self.record.slot, self.record.branch, self.record.base
        if slot is None or branch is None or base is None:
            hint = "This needs an agent that was added in a git repo."
            raise InputError("not_a_repo", f"{self.name} has no worktree", hint)
        return Checkout(slot, self.worktree, self.context.git_dir(slot), branch, base)

    @cached_property
    def site(self) -> "Site":
        return self.context.sites.of(self)

    @property
    def on_host(self) -> str:
        """Words for the end of a message, if there are any to say about where it is."""
        return f" on {self.host.name}" if self.host else ""

    @cached_property
    def worktree(self) -> Path:
        return self.home / "worktree"

    @property
    def work_main(self) -> Path:
        return self.home / "work-main"

    @property
    def repo(self) -> Path:
        return self.context.repo

    @cached_property
    def state_folder(self) -> Path:
        """Its folder in the store, which outlives it."""
        return self.store / "state" / self.id

    @property
    def status_cache(self) -> Path:
        return self.state_folder / "status-cache"

    @property
    def inbox(self) -> Path:
        """The only folder in the store that a sandboxed agent can write."""
        return self.state_folder / "inbox"

    @property
    def target_branch(self) -> str:
        """The branch that it started from, and lands on. Main stands in for one that is gone."""
        branch = self.record.lands_on
        if branch and refs.unchecked_tip(self.repo, branch):
            return branch
        return self.context.main_branch

    @property
    def has_lost_target(self) -> bool:
        return self.record.lands_on not in (None, self.target_branch)

    @property
    def target_name(self) -> str:
        return self.context.name_of(self.target_branch)

    def target_tip(self) -> str:
        """The commit that `target_branch` is at."""
        return self.context.tip_of(self.target_branch)

    def require_worktree(self) -> None:
        _ = self.checkout

    def base_branches(self) -> tuple[str, ...]:
        """The local and remote names of the branch that `--base` gave, if it gave one."""
        return _BASE.load(self.state_folder) or ()

    def save_base_branches(self, names: tuple[str, ...]) -> None:
        if names:
            _BASE.save(self.state_folder, names)

    def replace(self, **changes: Any) -> "Agent":
        """A handle with these changes to the record, which `save` stores."""
        return Agent(self.context, self.record.replace(**changes))

    def within(self, context: "Context") -> "Agent":
        """The same agent in another view of its team, such as one with newer settings."""
        return Agent(context, self.record)

    def save(self) -> "Agent":
        records.save(self.store, self.record)
        return self

    def announce(self, step: str) -> None:
        self.context.emit(Event("step", step, self.name))

    def note(self, message: str) -> None:
        self.context.note(message, self.name)

    def warn(self, message: str) -> None:
        self.context.warn(message, self.name)
