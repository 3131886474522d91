"""`rewind`: bring a checkpoint back, after taking one of what is there."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from itertools import dropwhile

from agenthome.agents import send
from agenthome.agents.checkpoints import apply, choose, heads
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
from agenthome.saving.checkpoints.state import REWIND, Checkpoint, State
from agenthome.util import files, trash
from agenthome.util.text import count


def rewind(
    context: Context, name: str, checkpoint: str | None, paths: Sequence[str], *, dry_run: bool
) -> Rewound:
    context.agent(name).require_worktree()
    permissions.require(context, Permission.REWIND, name)
    only = [_in_worktree(context.agent(name), path) for path in paths]
    if not events.is_writable(context):
        hint = f"Ask your lead to run `{_command(name, checkpoint, only)}`."
        raise RefusedError("not_allowed", "a rewind cannot run inside this sandbox", hint)
    with locks.agent(context, name, "rewinding"):
        agent = context.agent(name)
        health.require_no_serious_problem(agent)
        done = _rewind(agent, checkpoint, only, 0.0 if checkpoint else _last_land(agent), dry_run)
        if not dry_run:  # Here, since a host's own log does not reach the team's.
            summary = f"to checkpoint {done.checkpoint}; saved as {done.saved}"
            events.append_for(agent, EventKind.REWOUND, summary)
    return done


def _command(name: str, checkpoint: str | None, only: list[str]) -> str:
    options = (word for path in only for word in ("--path", path))
    return shlex.join(["agenthome", "rewind", name, *filter(None, [checkpoint]), *options])


def _in_worktree(agent: Agent, given: str) -> str:
    path = os.path.relpath(agent.worktree / given, agent.worktree)
    if not (given and (path == "." or files.is_plain_path(path))):
        message = f"'{given}' is not a path in {agent.name}'s worktree"
        raise InputError("usage", message, "Name it from the top of the worktree, as in src/a.py.")
    return path


def _last_land(agent: Agent) -> float:
    """When its work last landed, in seconds since 1970, or 0."""
    for event in events.newest_first(agent.context, agent.name):
        if (event.kind, event.agent) == (EventKind.LANDED, agent.name):
            return datetime.fromisoformat(event.time).timestamp()
    return 0.0


@at_site
def _rewind(
    agent: Agent, wanted: str | None, only: list[str], landed: float, dry_run: bool
) -> Rewound:
    health.require_no_serious_problem(agent)
    worktree.require_git_acts_here(agent)
    if not dry_run:
        move_checkout.recover_agent(agent)
    with store.locked(agent):
        last = store.newest(agent)
        if last is None:
            hint = "One is taken before it discards work with git, and while it runs."
            raise RefusedError("no_checkpoint", f"{agent.name} has no checkpoints yet", hint)
        now = observe.observe(agent, last.state)
        target = _default(agent, now, only, landed) if wanted is None else _by_id(agent, wanted)
        plan = _plan(agent, target, now, only)
        _require_paths(agent, target, plan, only)
        result = _describe(agent, target, now, plan, only)
        if wanted is None and not only:
            _refuse_to_drop_commits(agent, result, now, store.last_seen(agent, target) < landed)
        if dry_run:
            _warn_of_left_out(agent, only, target.state, now)
            return result
        saved, plan = _save_what_is_there(agent, target, plan, only)
        paths = _carry_out(agent, target, saved, plan, only)
        after = _with_extras(agent, observe.observe(agent, saved.state), saved)
    trash.empty(agent.store)
    _warn_of_left_out(agent, only, target.state, saved.state)
    what = f"In your worktree, {short_list(only)}" if only else "Your worktree"
    send.tell(
        agent,
        f"{what} was rewound to checkpoint {target.id}, from {target.time}. "
        f"{'The' if only else 'HEAD, the index and the'} files may have changed, so run "
        "`git status`, and read a file again before you edit it. What was there before is in "
        f"checkpoint {saved.id}.",
    )
    return replace(
        result,
        saved=saved.id,
        paths=tuple(paths),
        removed=tuple(sorted(set(paths).difference(plan.written))),
        can_undo=not after.covers(saved.state),
    )


def _see_the_list(agent: Agent) -> str:
    return f"Run `agenthome checkpoints {agent.name}` to see which there are."


def _by_id(agent: Agent, wanted: str) -> Checkpoint:
    for checkpoint in store.newest_first(agent):
        if checkpoint.id == wanted:
            return checkpoint
    message = f"{agent.name} has no checkpoint '{wanted}'"
    raise InputError("unknown_checkpoint", message, _see_the_list(agent))


def _default(agent: Agent, now: State, only: list[str], landed: float) -> Checkpoint:
    def is_as_now(checkpoint: Checkpoint) -> bool:
        return _with_extras(agent, now, checkpoint).covers(checkpoint.state)

    if differing := list(dropwhile(is_as_now, store.newest_first(agent))):
        for checkpoint in (choose.before_the_losses(agent, differing, landed), *differing):
            if not only or _plan(agent, checkpoint, now, only).written:
                return checkpoint
    what = (
        f"with another version of {short_list(only)}" if only else "that differs from its worktree"
    )
    message = f"{agent.name} has no checkpoint {what}"
    raise RefusedError("no_checkpoint", message, _see_the_list(agent))


def _plan(agent: Agent, target: Checkpoint, now: State, only: list[str]) -> Plan:
    plan = planning.make(agent, target, _with_extras(agent, now, target))
    return planning.limited_to(plan, only) if only else plan


def _require_paths(agent: Agent, target: Checkpoint, plan: Plan, only: list[str]) -> None:
    if not only:
        return
    held = {*planning.paths_of(target.state.files), *dict(target.state.left_out)}
    held.update(*(part.wanted for part in plan.repos))
    if unknown := sorted(set(only) - held - files.parent_folders(held) - {"."}):
        message = f"checkpoint {target.id} does not have {short_list(unknown)}"
        hint = f"Name a path from the top of the worktree. {_see_the_list(agent)}"
        raise InputError("usage", message, hint)


def _describe(agent: Agent, target: Checkpoint, now: State, plan: Plan, only: list[str]) -> Rewound:
    """What carrying out the plan would do."""
    top, present = target.state.repos[0], now.repos[0]
    removed = {*plan.delete, *plan.untracked}.difference(plan.written)
    paths = removed.union(plan.written)
    result = Rewound(
        agent.name,
        target.id,
        None,
        target.time,
        target.reason,
        top.head,
        only=tuple(only),
        paths=tuple(sorted(paths)),
        removed=tuple(sorted(removed)),
    )
    if only:
        return result
    staged = {part.repo.prefix + path for part in plan.repos for path in part.rows_to_set}
    place = top.branch or top.head
    return replace(
        result,
        index_only=tuple(sorted(staged - paths)),
        head=None if place == (present.branch or present.head) else place,
        branches=heads.moves(agent, target.state, now),
        stashes=tuple(message for _, message in heads.lost_stashes(target.state, now)),
    )


def _refuse_to_drop_commits(agent: Agent, result: Rewound, now: State, has_landed: bool) -> None:
    leaving, top = sum(move.leaving for move in result.branches), now.repos[0]
    if not (leaving or (result.head and not top.branch)):
        return
    if has_landed:
        effect = "go back past a land"
    elif choose.has_committed_since(agent, result.commit, top.head):
        effect = f"drop {count(leaving, 'later commit') if leaving else 'later commits'}"
    else:
        return
    command = f"agenthome rewind {agent.name} {result.checkpoint}"
    raise RefusedError(
        "later_commits",
        f"a rewind to checkpoint {result.checkpoint} ({result.reason}) would {effect}",
        f"To take only files from it, run `{command} --path PATH`. "
        f"To move the branch back too, run `{command}`.",
    )


def _warn_of_left_out(agent: Agent, only: list[str], *states: State) -> None:
    paths = {path for state in states for path, _ in state.left_out}
    if left_out := sorted(path for path in paths if planning.is_among(path, only or ["."])):
        agent.warn(f"no checkpoint has these, so they are not rewound: {short_list(left_out)}")


def _with_extras(agent: Agent, now: State, checkpoint: Checkpoint) -> State:
    """The present state, with the ignored files that a checkpoint has."""
    paths = planning.paths_of(file for file in checkpoint.state.files if file.is_extra)
    there = [p for p in paths if planning.is_inside(p) and files.info_below(agent.worktree, p)]
    return observe.observe(agent, now, also=there) if there else now


def _save_what_is_there(
    agent: Agent, target: Checkpoint, plan: Plan, only: list[str]
) -> tuple[Checkpoint, Plan]:
    """An ignored file may be in the way, so the first plan says what must be saved."""
    in_the_way = planning.in_the_way(agent, plan)
    with take.refusing_on_failure(agent):
        saved, _ = take.take_under_lock(agent, REWIND, also=in_the_way)
    plan = _plan(agent, target, saved.state, only)
    in_the_way = planning.in_the_way(agent, plan)
    for path, why in saved.state.left_out:
        if not in_the_way.isdisjoint(files.self_and_parents(path)):
            message = f"{path} is in the way, and cannot be saved since it is {why}"
            raise RefusedError(
                "in_the_way", message, "Move it out of the worktree, then run this again."
            )
    return saved, plan


def _carry_out(
    agent: Agent, target: Checkpoint, saved: Checkpoint, plan: Plan, only: list[str]
) -> list[str]:
    agent.announce(f"rewind to checkpoint {target.id}")
    try:
        with disk_errors():
            if only:
                return apply.set_only_files(agent, plan)
            apply.set_indexes(agent, plan, saved.state.repos)
            heads.put_back(agent, target.state, saved.state, [part.repo for part in plan.repos])
            return apply.set_files(agent, plan)
    except AgenthomeError as error:
        error.aftermath = f"The rewind is incomplete. Checkpoint {saved.id} has what was there."
        error.advice = f"Fix the cause, then run `{_command(agent.name, target.id, only)}`."
        raise
