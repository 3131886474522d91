"""`rewind`: bring a checkpoint back, after taking one of what is there."""

from agenthome.agents import send
from agenthome.agents.checkpoints import apply, heads
from agenthome.agents.checkpoints import plan as planning
from agenthome.agents.checkpoints.plan import Plan
from agenthome.agents.workspace import health, move_checkout, worktree
from agenthome.errors import AgenthomeError, InputError, RefusedError, disk_errors, short_list
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import events, locks
from agenthome.project.store.events import EventKind
from agenthome.results.checkpoints import Rewound
from agenthome.saving.checkpoints import observe, store, take
from agenthome.saving.checkpoints.state import Checkpoint, State
from agenthome.util import files, trash


def rewind(context: Context, name: str, checkpoint: str | None, *, dry_run: bool) -> Rewound:
    context.agent(name).require_worktree()
    permissions.require(context, Permission.REWIND, name)
    with locks.agent(context, name, "rewinding"):
        agent = context.agent(name)
        health.require_no_serious_problem(agent)
        return _rewind(agent, checkpoint, dry_run)


@at_site
def _rewind(agent: Agent, wanted: str | None, dry_run: bool) -> Rewound:
    health.require_no_serious_problem(agent)
    worktree.require_git_acts_here(agent)
    if not dry_run:
        move_checkout.recover_agent(agent)
    with store.locked(agent):
        last = store.newest(agent)
        now = observe.observe(agent, last.state if last else None)
        target = _choose(agent, wanted, now)
        commit = target.state.repos[0].head
        plan = planning.make(agent, target, _with_extras(agent, now, target))
        if dry_run:
            paths = sorted({*plan.written, *plan.delete, *plan.untracked})
            return Rewound(agent.name, target.id, None, commit, tuple(paths))
        saved, plan = _save_what_is_there(agent, target, plan)
        paths = _carry_out(agent, target, saved, plan)
    trash.empty(agent.store)
    if left_out := sorted({path for c in (target, saved) for path, _ in c.state.left_out}):
        agent.warn(f"no checkpoint has these, so they were not rewound: {short_list(left_out)}")
    events.append_for(agent, EventKind.REWOUND, f"to checkpoint {target.id}; saved as {saved.id}")
    send.tell(
        agent,
        f"Your worktree was rewound to checkpoint {target.id}, from {target.time}. HEAD, the index "
        "and the files may have changed, so run `git status`, and read a file again before you "
        f"edit it. What was there before is in checkpoint {saved.id}.",
    )
    return Rewound(agent.name, target.id, saved.id, commit, tuple(paths))


def _choose(agent: Agent, wanted: str | None, now: State) -> Checkpoint:
    for checkpoint in store.newest_first(agent):
        if checkpoint.id == wanted:
            return checkpoint
        if wanted is None and not _with_extras(agent, now, checkpoint).covers(checkpoint.state):
            return checkpoint
    hint = f"Run `agenthome checkpoints {agent.name}` to see which there are."
    if wanted is None:
        message = f"{agent.name} has no checkpoint that differs from its worktree"
        raise RefusedError("no_checkpoint", message, hint)
    raise InputError("unknown_checkpoint", f"{agent.name} has no checkpoint '{wanted}'", hint)


def _with_extras(agent: Agent, now: State, checkpoint: Checkpoint) -> State:
    """The present state, with the ignored files that a checkpoint has."""
    paths = planning.paths_of(file for file in checkpoint.state.files if file.is_extra)
    there = [p for p in paths if planning.is_inside(p) and files.info_below(agent.worktree, p)]
    return observe.observe(agent, now, also=there) if there else now


def _save_what_is_there(agent: Agent, target: Checkpoint, plan: Plan) -> tuple[Checkpoint, Plan]:
    """An ignored file may be in the way, so the first plan says what must be saved."""
    in_the_way = planning.in_the_way(agent, plan)
    with take.refusing_on_failure(agent):
        saved, _ = take.take_under_lock(agent, "before rewind", also=in_the_way)
    plan = planning.make(agent, target, _with_extras(agent, saved.state, target))
    in_the_way = planning.in_the_way(agent, plan)
    for path, why in saved.state.left_out:
        if not in_the_way.isdisjoint(files.self_and_parents(path)):
            message = f"{path} is in the way, and cannot be saved since it is {why}"
            raise RefusedError(
                "in_the_way", message, "Move it out of the worktree, then run this again."
            )
    return saved, plan


def _carry_out(agent: Agent, target: Checkpoint, saved: Checkpoint, plan: Plan) -> list[str]:
    agent.announce(f"rewind to checkpoint {target.id}")
    try:
        with disk_errors():
            apply.set_indexes(agent, plan, saved.state.repos)
            heads.put_back(agent, target.state, saved.state, [part.repo for part in plan.repos])
            return apply.set_files(agent, plan)
    except AgenthomeError as error:
        error.aftermath = f"The rewind is incomplete. Checkpoint {saved.id} has what was there."
        error.advice = f"Fix the cause, then run `agenthome rewind {agent.name} {target.id}`."
        raise
