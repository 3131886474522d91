"""Moving a checkout to another commit, completely or not at all, and keeping uncommitted work.

Git writes the files, then the index, then the branch, and takes nothing back if it fails. So each
move is recorded first. If it fails, it is repaired at once, and after a kill, by the next command.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agenthome.agents.workspace import move_overlap, move_record, move_submodules
from agenthome.agents.workspace.move_record import Move, Owner
from agenthome.agents.workspace.move_repair import DURABLE, Repair
from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors
from agenthome.git import layout, refs, stale_locks, status, submodules, worktree_commands
from agenthome.git.runner import Env, git
from agenthome.git.trees import Change
from agenthome.project.agent import Agent
from agenthome.project.store import locks
from agenthome.sessions.process import tracking

UNFINISHED = "unfinished_move"
_REPAIR_HINT = "Commit nothing there yet. Run the same command again, or `agenthome doctor --fix`."

# Keeping a file changes its ctime, which would make git read it again.
_CONFIG = {**refs.LOCK_TIMEOUTS, **DURABLE, "core.trustctime": "false"}


def require_no_overlap(owner: Owner, checkout: Path, old: str, new: str) -> list[Change]:
    """Refuse if a move would overwrite uncommitted work. Returns the changes that it would make."""
    try:
        return move_overlap.require_none(checkout, old, new)
    except RefusedError:
        if any(move.checkout == checkout for move in move_record.pending(owner)):
            require_finished(owner)  # Those files may well be ours.
        raise


def fast_forward(
    owner: Owner, checkout: Path, branch: str, old: str, new: str, why: str, *, hooks: bool = True
) -> None:
    """The caller verifies signatures. Git would look at `new`, which may be a commit of ours."""
    options = ["--ff-only", "--quiet", "--no-autostash", "--no-overwrite-ignore", "--no-squash"]
    options.append("--no-verify-signatures")
    changes = require_no_overlap(owner, checkout, old, new)
    with _moving(owner, checkout, refs.HEADS + branch, old, new, changes):
        if (
            refs.points_at(checkout, "HEAD") != branch
            or refs.unchecked_tip(checkout, branch) != old
        ):
            raise RefusedError(
                "branch_moved", f"HEAD has just moved in {checkout}", "Run this again."
            )
        _git(checkout, "merge", *options, new, env={"GIT_REFLOG_ACTION": why}, hooks=hooks)


def move_branch(owner: Owner, branch: str, old: str, new: str, why: str) -> None:
    """Move a branch that is checked out nowhere."""
    common, ref = owner.context.common, refs.HEADS + branch
    with _moving(owner, common, ref, old, new, []):
        _git(common, "update-ref", "--create-reflog", "-m", why, ref, new, old)


def reset_branch(agent: Agent, old: str, new: str) -> None:
    """Put an agent's branch on `new`. The caller knows that the work in `old` is safe elsewhere."""
    owner, checkout = move_record.of_agent(agent), agent.checkout
    changes = require_no_overlap(owner, checkout.path, old, new)
    with (
        _moving(owner, checkout.path, refs.HEADS + checkout.branch, old, new, changes),
        locks.repo(agent.context, f"moving {agent.name}'s branch"),
    ):
        if refs.resolve(checkout.path, "HEAD") != old:
            message = f"{agent.name} has just made another commit"
            raise RefusedError("branch_moved", message, "Run this again.")
        _check_out(checkout.path, "-B", checkout.branch, new)


def update_submodules(agent: Agent) -> None:
    """Bring each clean submodule of an agent up to date, whatever left it behind."""
    if submodules.declared(agent.worktree):
        move_submodules.follow(move_record.of_agent(agent), agent.worktree, _detach, None)


def recover(owner: Owner) -> None:
    """Finish or undo each move that was interrupted. The caller holds the owner's lock."""
    for move in move_record.pending(owner):
        _repair(move)
    move_record.remove_leftovers(owner)


def recover_agent(agent: Agent) -> None:
    """Call this before looking at an agent's uncommitted work. A dry run only refuses."""
    if locks.is_agent_held(agent.name):
        recover(move_record.of_agent(agent))
    else:
        require_finished(move_record.of_agent(agent))


def is_running(owner: Owner) -> bool:
    """Whether a command, or a git that has outlived one, may still be making a recorded move."""
    try:
        with locks.held(owner.context, owner.lock, "looking at a checkout", 0):
            return False
    except RefusedError:
        # The filter or the hook of a killed git keeps the lock too, but moves nothing.
        holder = locks.last_holder(owner.context, owner.lock)
        if holder and tracking.identify(holder):
            return True
        return any(stale_locks.is_git_at_work(move.checkout) for move in move_record.pending(owner))


def require_finished(owner: Owner) -> None:
    for move in move_record.pending(owner):
        if move.is_reachable and (Repair(move).is_needed or _moves_submodules(move)):
            message = f"an update of {move.checkout} to {move.record.new[:10]} is unfinished"
            hint = "Commit nothing there yet. Run `agenthome doctor --fix`."
            raise RefusedError(UNFINISHED, message, hint)


@contextmanager
def _moving(
    owner: Owner, checkout: Path, ref: str | None, old: str, new: str, changes: Sequence[Change]
) -> Iterator[None]:
    """After Ctrl-C nothing is repaired, because git is shielded from that, and still at work."""
    with disk_errors():
        move = move_record.begin(owner, checkout, ref, old, new, changes)
    try:
        with disk_errors():
            yield
    except AgenthomeError as error:
        _repair(move, error)
        if isinstance(error, FailedError) and not refs.is_ancestor(checkout, new, ref or "HEAD"):
            error.aftermath = f"{checkout} is as it was."
        raise
    with disk_errors():
        move.flush()
        _follow_submodules(move)
        move.end()


def _repair(move: Move, cause: AgenthomeError | None = None) -> None:
    try:
        with disk_errors():
            if move.is_reachable:
                if move.entries:
                    git_dir = layout.git_dir_of(move.checkout) or move.checkout
                    common = layout.common_dir_of(git_dir)
                    worktree_commands.require_git_acts_here(move.checkout, common)
                Repair(move).apply()
                if refs.is_ancestor(move.checkout, move.record.new, "HEAD"):
                    _follow_submodules(move)
            move.end()
    except AgenthomeError as error:
        message = f"{move.checkout} is half updated, and could not be repaired: {error}"
        if cause:
            message = f"{cause}; {message}"
        hint = f"{_REPAIR_HINT} {error.hint}" if error.code == "locked" else _REPAIR_HINT
        raise FailedError(UNFINISHED, message, hint) from error


def _moves_submodules(move: Move) -> bool:
    has_pointer = any(e and e.mode == status.SUBMODULE for e in move.entries.values())
    return has_pointer or ".gitmodules" in move.entries


def _follow_submodules(move: Move) -> None:
    if _moves_submodules(move):
        move_submodules.follow(move.owner, move.checkout, _detach, move.record.old, move.entries)


def _detach(owner: Owner, submodule: Path, old: str, new: str) -> None:
    changes = require_no_overlap(owner, submodule, old, new)
    with _moving(owner, submodule, None, old, new, changes):
        _check_out(submodule, "--detach", new)


def _check_out(checkout: Path, *args: str) -> None:
    _git(checkout, "checkout", "-q", "--no-overwrite-ignore", "--no-recurse-submodules", *args)


def _git(checkout: Path, *args: str, env: Env = None, hooks: bool = False) -> None:
    git(checkout, *args, env=env, config=_CONFIG, hooks=hooks, shield=True)
