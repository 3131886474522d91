"""`land`: merge an agent's work with main, check the result, then move main to it.

The merge is built without touching any checkout. Main changes in a single step at the end, so a
land needs no journal: if it is interrupted before then, main is unchanged.
"""

from dataclasses import replace

from agenthome.errors import CheckError, FailedError, RefusedError
from agenthome.git import refs, trees
from agenthome.git.runner import git
from agenthome.landing import gates, main_checkout, merge, merge_check, send_back, sync
from agenthome.landing.delivery import Delivery, read_delivery
from agenthome.progress import Event
from agenthome.results import Merged
from agenthome.state import agents, events, locks, permissions
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.state.events import EventKind
from agenthome.state.permissions import Action
from agenthome.state.task_store import TaskState
from agenthome.tasks import assign
from agenthome.util.text import count
from agenthome.workspace import health

_ATTEMPTS = 5


def land(context: Context, name: str, *, squash: bool, dry_run: bool) -> Merged:
    record = _load_agent(context, name)
    if dry_run:
        return _check_and_land(context, read_delivery(context, record), squash, dry_run=True)
    # Another land may hold the lock for as long as its `setup` and `land.check` take.
    timeout = context.settings.lock_timeout + 2 * context.settings.command_timeout
    with (
        locks.held(context, "land", f"landing {name}", timeout),
        locks.agent(context, name, "landing"),
    ):
        context = context.reread()  # The land that we waited for may have changed the settings.
        record = _load_agent(context, name)
        merge_check.clean_up(context, record)
        delivery = read_delivery(context, record)
        try:
            return _check_and_land(context, delivery, squash, dry_run=False)
        except CheckError as error:
            send_back.send_back(context, delivery, error)
            raise


def _load_agent(context: Context, name: str) -> Record:
    permissions.require(context, Action.LAND)
    record = health.load_healthy(context, name)
    gates.require_usable_settings(context, context.main_tip())
    return record


def _check_and_land(context: Context, delivery: Delivery, squash: bool, *, dry_run: bool) -> Merged:
    gates.check_delivery(context, delivery, dry_run=dry_run)
    for _ in range(_ATTEMPTS):
        # Read main's tip first, so that the settings are at least as new as that commit.
        main = context.main_tip()
        context = context.reread()
        gates.require_usable_settings(context, main)
        if landed := _land_on(context, delivery, main, squash, dry_run=dry_run):
            if not dry_run:
                _finish(context, delivery, landed)
            return landed
        note = f"{context.main_branch} moved, so the merge is checked again"
        context.note(note, delivery.agent.name)
    hint = f"Nothing was landed. Run `agenthome land {delivery.agent.name}` again."
    raise RefusedError("main_moving", f"{context.main_branch} kept moving during the checks", hint)


def _land_on(
    context: Context, delivery: Delivery, main: str, squash: bool, *, dry_run: bool
) -> Merged | None:
    """Land on the commit `main`. Returns None if the main branch moved in the meantime."""
    name, branch = delivery.agent.name, context.main_branch
    context.emit(Event("step", "build the merge", name))
    hint = f"Main is unchanged. Ask {name} to merge {branch} and resolve the conflicts."
    tree = merge.merged_tree(context.repo, main, delivery.commit, (name, branch), hint)
    changes = trees.changes(context.repo, main, tree)
    if not changes and (squash or trees.is_merged(context.repo, delivery.commit, main)):
        return Merged(name, branch, main, main)
    result = tree if dry_run else _commit_to_land(context, delivery, main, tree, squash)
    gates.check_merge(context, gates.Candidate(delivery, main, result, changes), dry_run=dry_run)
    paths = tuple(change.path for change in changes)
    if dry_run:
        return Merged(name, branch, main, main, paths)
    context.emit(Event("step", f"advance {branch}", name))
    if not main_checkout.advance(context, main, result):
        return None
    summary = f"{branch} is now at {result[:10]}: {count(len(paths), 'path')} changed"
    _log_landing(context, delivery, summary)
    return Merged(name, branch, main, result, paths)


def _commit_to_land(
    context: Context, delivery: Delivery, main: str, tree: str, squash: bool
) -> str:
    tip, branch, sign = delivery.commit, delivery.checkout.branch, sync.should_sign(context)
    if not squash and refs.is_ancestor(context.repo, main, tip):
        return tip
    if not squash:
        return merge.commit(context.repo, tree, (main, tip), f"Merge branch '{branch}'\n", sign)
    log = ("log", "--reverse", "--no-merges", "--no-show-signature", "--format=%B%x00")
    messages = [text.strip() for text in git(context.repo, *log, f"{main}..{tip}", "--").fields]
    message = "\n\n".join(messages) or f"Land {branch}"
    return merge.commit(delivery.checkout.path, tree, (main,), message + "\n", sign)


def _finish(context: Context, delivery: Delivery, landed: Merged) -> None:
    """Record the landing and close the task.

    This must be safe to repeat. If a land is killed after moving main, the next land finds the
    work already there and calls this again.
    """
    record = delivery.agent
    context.emit(Event("step", "close the task", record.name))
    is_squashed = not refs.is_ancestor(context.repo, delivery.commit, landed.after)
    if landed.paths or is_squashed:
        record = agents.save(context.store, replace(record, landed=True))
    task = assign.close(context, record, TaskState.LANDED)
    was_already_on_main = landed.before == landed.after
    if task and was_already_on_main and not events.has(context, EventKind.LANDED, task.id):
        _log_landing(context, delivery, f"{landed.branch} already had the work")
    if is_squashed:
        _move_branch_to(context, delivery, landed.after)


def _move_branch_to(context: Context, delivery: Delivery, squashed: str) -> None:
    """If the branch stayed on its old commits, it would conflict with the squashed commit."""
    checkout = delivery.checkout
    if refs.resolve(checkout.path, "HEAD") != delivery.commit:
        return
    command = ("checkout", "-q", "--no-overwrite-ignore", "-B", checkout.branch, squashed)
    try:
        with locks.repo(context, f"moving {delivery.agent.name}'s branch"):
            merge.move(checkout.path, delivery.commit, squashed, *command)
    except FailedError as error:
        context.warn(f"its branch stays on the old commits: {error}", delivery.agent.name)


def _log_landing(context: Context, delivery: Delivery, message: str) -> None:
    task_id = delivery.assignment.task.id if delivery.assignment else None
    events.append(context, EventKind.LANDED, message, delivery.agent, task_id)
