"""Registering, checking out and removing worktrees."""

import os
from pathlib import Path

from agenthome.errors import RefusedError
from agenthome.git import gitconfig, layout, refs, status, submodules, worktree_commands
from agenthome.guard import install
from agenthome.guard.generated_files import SLOT_PREFIX
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, locks
from agenthome.project.store.stored import Stored
from agenthome.util import files, trash

# Git shows this to whoever tries to remove or move the worktree.
LOCK_REASON = "an agent's worktree: remove it with `agenthome team retire NAME`"

_REGISTERED = Stored("registered-submodules.json", tuple[str, ...], None, field="names")


def belongs_to_slot(context: Context, slot: str | None, worktree: Path) -> bool:
    """Whether the folder points at this slot's git dir. No two agents ever share a slot."""
    if not slot or not files.is_real_folder(worktree):
        return False
    return layout.git_dir_of(worktree) == context.git_dir(slot)


def require_git_acts_here(agent: Agent) -> None:
    """Call this before any git command that writes the worktree's files."""
    worktree_commands.require_git_acts_here(agent.worktree, agent.context.common)


def checkouts_of(context: Context, branch: str) -> list[Path]:
    return worktree_commands.checkouts_of(context.repo, branch, context.main_checkout)


def require_not_checked_out(context: Context, branch: str) -> None:
    if checkouts := checkouts_of(context, branch):
        message = f"the branch '{branch}' is checked out in {checkouts[0]}"
        raise RefusedError("branch_exists", message, "Switch that checkout to another branch.")


def create_branch(context: Context, branch: str, commit: str) -> None:
    """Create a branch with no upstream, so that a bare `git push` cannot push to main."""
    tip = refs.tip(context.repo, branch)
    if tip is None:
        # The name is reserved for this agent, so only a killed attempt can have left a lock file.
        stale = context.common / f"{refs.HEADS}{branch}.lock"
        if stale.is_file():
            stale.unlink()
        refs.move(context.repo, refs.HEADS + branch, commit, "", "agenthome: created")
    elif tip != commit:
        raise branch_moved_error(branch)


def branch_moved_error(branch: str) -> RefusedError:
    hint = f"Rename it with `git branch -m {branch} NEW`, then run this again."
    return RefusedError("branch_exists", f"the branch '{branch}' is now at another commit", hint)


def register(context: Context, slot: str, worktree: Path, commit: str) -> None:
    """Register an empty worktree, first clearing away what a killed attempt left."""
    with locks.repo(context, f"registering {worktree}"):
        trash.discard(context.store, worktree.with_name(slot))
        if belongs_to_slot(context, slot, worktree):
            trash.discard(context.store, worktree)
        files.remove_empty_folders(worktree)
        if os.path.lexists(worktree):
            message = f"{worktree} already exists, and is not the worktree that agenthome created"
            raise RefusedError("home_exists", message, "Move it away, then run this again.")
        trash.discard(context.store, context.git_dir(slot))
        worktree_commands.register(context.repo, slot, worktree, commit, LOCK_REASON)
    # git-crypt looks for its key in the worktree's own git dir.
    if (context.common / "git-crypt").is_dir():
        files.link(context.git_dir(slot) / "git-crypt", "../../git-crypt")


def check_out_detached(
    context: Context, slot: str, worktree: Path, commit: str, *, sparse: bool = True
) -> None:
    """Make a worktree that belongs to no agent, such as a spare."""
    register(context, slot, worktree, commit)
    worktree_commands.require_git_acts_here(worktree, context.common)
    if not sparse:  # Git has copied the main checkout's patterns.
        (context.git_dir(slot) / "info/sparse-checkout").unlink(missing_ok=True)
    worktree_commands.check_out(worktree, "HEAD")


def install_guard(agent: Agent) -> None:
    with locks.repo(agent.context, f"guarding {agent.name}"):
        install.add_agent(agent)


def repair_pointers(worktree: Path, git_dir: Path) -> None:
    """Point a moved worktree and its git dir at each other.

    `git worktree repair` is not used, because it acts on the whole repo.
    """
    files.write(git_dir / "gitdir", f"{worktree}/.git\n")
    files.write(worktree / ".git", f"gitdir: {git_dir}\n")


def clear_stale_locks(agent: Agent) -> None:
    """The caller holds the agent's lock, so any git that agenthome ran here earlier has ended."""
    for name in ("index.lock", "HEAD.lock", "reftable/tables.list.lock"):
        (agent.checkout.git_dir / name).unlink(missing_ok=True)


def check_out_branch(agent: Agent) -> Agent:
    """Put the worktree on the agent's branch, with that branch's files."""
    require_git_acts_here(agent)
    clear_stale_locks(agent)
    worktree_commands.attach(agent.worktree, agent.checkout.branch)
    # Git writes the index last. If it exists, the checkout is complete and may have been edited.
    if (agent.checkout.git_dir / "index").exists():
        return agent
    worktree_commands.check_out(agent.worktree, "HEAD")
    return agent.replace(checked_out=files.next_tick(agent.home))


def uncommitted(agent: Agent) -> frozenset[str]:
    """The agent's own changes, with a shortcut for an unused worktree, where git is slowest."""
    index = agent.checkout.git_dir / "index"
    has_first_index = index.exists() and index.stat().st_ctime_ns < agent.record.checked_out
    if has_first_index and files.is_untouched(index, agent.worktree):
        with status.trusting_times(agent.worktree) as env:
            if not status.status(agent.worktree, env=env).uncommitted:
                return frozenset()
    return agent_changes.of_agent(agent).uncommitted


def fill_submodules(agent: Agent) -> None:
    if submodules.declared(agent.worktree):
        register_submodules(agent)
        for failure in submodules.check_out(agent.worktree, agent.context.common):
            agent.warn(failure)


def register_submodules(agent: Agent) -> None:
    """Add the submodules' URLs to the repo's config, and note which were not there before."""
    context = agent.context
    with locks.repo(context, f"registering {agent.name}'s submodules"):
        noted = _REGISTERED.load(context.store) or ()
        new = submodules.declared(agent.worktree).keys() - _configured_submodules(context)
        if new.difference(noted):
            _REGISTERED.save(context.store, tuple(sorted({*noted, *new})))
        submodules.register(agent.worktree)


def unused_submodule_settings(context: Context) -> list[str]:
    """The submodules that only agents have used. A person's checkout would have a clone."""
    names = _configured_submodules(context).intersection(_REGISTERED.load(context.store) or ())
    linked = (d for d in context.common.glob("worktrees/*") if not d.name.startswith(SLOT_PREFIX))
    git_dirs = (context.common, *linked)
    return sorted(n for n in names if not any((d / "modules" / n).exists() for d in git_dirs))


def remove_submodule_settings(context: Context) -> None:
    for name in unused_submodule_settings(context):
        gitconfig.edit(context.common, "--remove-section", f"submodule.{name}")
    _REGISTERED.delete(context.store)


def _configured_submodules(context: Context) -> set[str]:
    keys = (key for key, _ in gitconfig.entries(context.common, "--local"))
    ours = (key.removeprefix("submodule.") for key in keys if key.startswith("submodule."))
    return {key.rpartition(".")[0] for key in ours}


def has_post_checkout_hook(context: Context) -> bool:
    """Whether there may be one: as a file, in another hooks folder, or declared in config."""
    is_configured = any(key.startswith(("core.hookspath", "hook.")) for key in context.git_config)
    return is_configured or (context.common / "hooks/post-checkout").exists()


def remove(context: Context, slot: str, worktree: Path, *, folder: bool = True) -> None:
    """Delete a worktree, if it is this slot's, and its registration. The caller has saved both."""
    git_dir = context.git_dir(slot)
    if folder and (belongs_to_slot(context, slot, worktree) or not os.path.lexists(worktree)):
        trash.discard(context.store, worktree)
    with locks.repo(context, f"unregistering {worktree}"):
        # Someone may have moved the worktree with `git worktree move`, and be using it there.
        registered_path = (layout.read_pointer(git_dir / "gitdir") or worktree / ".git").parent
        is_here = registered_path in (worktree.resolve(), worktree.with_name(slot))
        if is_here or not layout.point_to_each_other(registered_path, git_dir):
            trash.discard(context.store, git_dir)
        files.remove_if_empty(git_dir.parent)


def remove_guard(agent: Agent) -> None:
    with locks.repo(agent.context, f"removing {agent.name}"):
        install.remove_agent(agent)


def new_slot() -> str:
    return SLOT_PREFIX + files.random_hex()
