"""The work that an agent delivers to land. It is read once, so every gate checks the same work."""

from typing import get_args

from agenthome.agents.workspace import health, move_checkout, worktree
from agenthome.errors import InputError, RefusedError, short_list
from agenthome.git import merged_work, refs, upstream
from agenthome.git.status import Status, paused_operation
from agenthome.landing.commits import write
from agenthome.project import strategy
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import lands, task_store
from agenthome.project.store.stored import Stored
from agenthome.project.store.task_store import Assignment
from agenthome.project.task import Task
from agenthome.results import Strategy
from agenthome.tasks import findings, observe
from agenthome.util.value import Value

_LAST_SYNC = Stored("last-sync.json", str, None, field="commit")


class LandOptions(Value, kw_only=True):
    check_only: bool = False
    dry_run: bool = False
    no_check: bool = False
    prove: bool = False
    strategy: Strategy | None = None
    into: str | None = None
    message: str | None = None
    needs_signal: bool = True
    """If not, the checks alone decide on the task of an agent that is not working."""

    def __post_init__(self) -> None:
        if self.prove and self.no_check:
            message = "--prove runs the check, so it cannot be used with --no-check"
            raise InputError("usage", message, "Leave out one of them.")
        if self.strategy not in (None, *get_args(Strategy)):
            hint = f"Choose one of these: {', '.join(get_args(Strategy))}."
            raise InputError("usage", f"there is no strategy '{self.strategy}'", hint)
        write.check_given(self.message)

    @property
    def moves_main(self) -> bool:
        return not (self.check_only or self.dry_run)


_AS_IT_IS = LandOptions()


class Delivery(Value):
    agent: Agent
    assignment: Assignment | None
    """The agent's task and its done signal. None if it has no task, or the task is closed."""
    commit: str
    """The commit that lands, even if the agent commits more in the meantime."""
    status: Status
    """The worktree's status when it was at that commit."""
    options: LandOptions
    left_behind: tuple[str, ...]
    """With `--into`, commits of the branch that the work started from. They do not land."""

    @property
    def context(self) -> Context:
        return self.agent.context

    @property
    def branch(self) -> str:
        """The branch that it lands on."""
        return self.options.into or self.agent.target_branch

    @property
    def branch_name(self) -> str:
        return self.context.name_of(self.branch)

    def branch_tip(self) -> str:
        return self.context.tip_of(self.branch)

    @property
    def strategy(self) -> Strategy:
        return self.options.strategy or strategy.of(self.context)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Those that the work is for, oldest first."""
        return (*self.assignment.earlier, self.assignment.task) if self.assignment else ()

    @property
    def needs_signal(self) -> bool:
        """An agent that is at work, or is blocked, has not finished."""
        if self.options.needs_signal or (self.assignment and self.assignment.facts.block):
            return True
        return not is_at_rest(self.agent)


def is_at_rest(agent: Agent) -> bool:
    return agent.site.session().activity in ("idle", "stopped")


def is_writing(agent: Agent) -> bool:
    """Whether it is in the middle of work that it has not delivered."""
    current = task_store.open_assignment(agent)
    is_busy = agent.site.session().activity in ("starting", "working", "waiting")
    return is_busy and (current is None or current.state.needs_agent)


def read_delivery(agent: Agent, options: LandOptions = _AS_IT_IS) -> Delivery:
    """Refuses unless the worktree is on the agent's branch, with everything committed."""
    agent.require_worktree()
    if agent.has_lost_target and not options.into:
        message = f"{agent.name}'s work is for the branch '{agent.record.lands_on}', which is gone"
        raise InputError("unknown_branch", message, "Create it, or choose another with --into.")
    status, digest = _read(agent)
    assignment = task_store.open_assignment(agent)
    if assignment:
        assignment = observe.with_work_digest(assignment, digest)
    commit = require_fetched(agent, str(status.head))
    left_behind = _left_behind(agent, commit, options.into) if options.into else ()
    return Delivery(agent, assignment, commit, status, options, left_behind)


def require_fetched(agent: Agent, commit: str) -> str:
    if not agent.has_worktree_here and refs.resolve(agent.repo, commit) != commit:
        message = f"{agent.name} has just moved its branch, so its commit could not be fetched"
        raise RefusedError("branch_moved", message, "Run this again.")
    return commit


def note_sync(agent: Agent, commit: str) -> None:
    """If the branch is deleted, nothing else says which commits the agent had from it."""
    if agent.record.lands_on:
        _LAST_SYNC.save(agent.state_folder, commit)


def _left_behind(agent: Agent, tip: str, into: str) -> tuple[str, ...]:
    """Where the work leaves the branch that it started from, unless `into` has those commits."""
    repo, context, own = agent.repo, agent.context, [agent.target_tip()]
    if into == agent.target_branch and not agent.has_lost_target:
        return ()
    destination = context.tip_of(into)
    if refs.is_ancestor(repo, tip, destination):
        return ()
    if agent.has_lost_target:
        own = [agent.checkout.base, _LAST_SYNC.load(agent.state_folder) or agent.checkout.base]
    elif merged_work.is_merged(repo, tip, own[0]):
        own = [_before_last_land(agent, tip, into)]
    elif remote := upstream.find(context.git_config, agent.target_branch):
        own += filter(None, [remote.fetched_tip(repo)])
    forks = (fork for commit in own for fork in refs.merge_bases(repo, commit, tip))
    return tuple(f for f in dict.fromkeys(forks) if not refs.is_ancestor(repo, f, destination))


def _before_last_land(agent: Agent, tip: str, into: str) -> str:
    """Work that has just landed on one branch may be wanted on another too."""
    name, branch = agent.name, agent.target_branch
    last = next(lands.of_agent(agent.context, name), None)
    if last and last.record.id == agent.id and tip in (last.work, last.after):
        agent.note(f"its latest land on {branch} goes to {into} too")
        return last.before
    message = f"{name}'s branch has no work that {branch} lacks"
    hint = f"To copy commits from {branch} to {into}, use `git cherry-pick`."
    raise InputError("nothing_to_land", message, hint)


def status_to_land(agent: Agent) -> Status:
    """Refuses unless the worktree is on the agent's branch. Call this at the agent's site."""
    require_settled(agent)
    status = findings.status_for_verifying(agent, task_store.open_assignment(agent))
    assert status is not None
    return status


def require_settled(agent: Agent) -> None:
    """Refuse a worktree that is off its branch, or in the middle of a merge or a rebase."""
    worktree.require_git_acts_here(health.require_on_own_branch(health.require_healthy(agent)))
    move_checkout.recover_agent(agent)
    if paused := paused_operation(agent.checkout.git_dir):
        message = f"a {paused} is paused in {agent.name}'s worktree"
        raise RefusedError("paused_operation", message, f"Ask {agent.name} to finish or abort it.")


@at_site
def _read(agent: Agent) -> tuple[Status, str | None]:
    name, status = agent.name, status_to_land(agent)
    if status.uncommitted or status.head is None:
        message = f"{name} has uncommitted changes in {short_list(sorted(status.uncommitted))}"
        hint = f"Ask {name} to commit or remove them, or run `agenthome land {name} --commit`."
        if is_busy := is_writing(agent):
            hint = f"It is still working. `agenthome land {name} --wait` waits for it."
        raise RefusedError("uncommitted", message, hint, is_writing=is_busy)
    assignment = task_store.open_assignment(agent)
    return status, observe.work_digest(agent, assignment.spec, status) if assignment else None
