"""Making a checked-out worktree ready, and running `setup` again when its inputs change."""

import filecmp
import hashlib
import os
import shutil
import stat
from pathlib import Path

from agenthome.agents.workspace import included, worktree
from agenthome.errors import short_list
from agenthome.git import refs, status, worktree_commands
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, journal
from agenthome.project.store.journal import Step, StepName
from agenthome.project.store.stored import Stored
from agenthome.sessions.process import project_hooks
from agenthome.util import files

_LAST_SETUP = Stored("last-setup.json", str, None, field="digest")


def identity_step(agent: Agent) -> Step:
    name, hint = "identity_create", "Fix the hook, then run the same command again."
    is_set = project_hooks.command(agent.context, name)
    return Step(StepName.IDENTITY_CREATE, lambda new: project_hooks.run(new, name, hint), is_set)


def steps(agent: Agent, *, fresh: bool) -> list[Step]:
    """`fresh` is true for a new checkout, and false for one that was restored from an archive."""
    if not agent.has_worktree:
        return []
    has_git_hook = fresh and worktree.has_post_checkout_hook(agent.context)
    has_included = fresh and included.patterns(agent.context)
    has_setup = project_hooks.command(agent.context, "setup")
    return [
        Step(StepName.FILL_SUBMODULES, worktree.fill_submodules, fresh),
        Step(StepName.POST_CHECKOUT, _post_checkout, has_git_hook),
        Step(StepName.COPY_INCLUDED, _copy_included, has_included),
        Step(StepName.SETUP, _first_setup, has_setup),
        Step(StepName.RECORD_PROVIDED, _mark_provided, has_git_hook or has_included or has_setup),
    ]


def _post_checkout(agent: Agent) -> None:
    if not _needs_sandbox(agent):  # The hook may be a file of the worktree, or run one.
        worktree_commands.run_post_checkout(agent.worktree, agent.checkout.base)


def _copy_included(agent: Agent) -> None:
    included.remember_copies(agent, included.copy(agent))


def _first_setup(agent: Agent) -> None:
    hint = "Fix the cause, then run the same command again."
    _run(agent.replace(sandbox=_needs_sandbox(agent)), hint)


def _needs_sandbox(agent: Agent) -> bool:
    """A new agent that starts from main has only main's code to run."""
    if not (agent.record.sandbox and journal.is_in(agent, "add")):
        return agent.record.sandbox
    head = refs.resolve(agent.worktree, "HEAD")
    return head is None or not refs.is_ancestor(agent.repo, head, agent.context.main_tip())


def _mark_provided(agent: Agent) -> None:
    found = status.status(agent.worktree, ignored=True)
    made = found.edited | found.untracked | found.ignored
    agent_changes.mark_provided_since(agent, made, journal.operation_of(agent).since)


def _run(agent: Agent, hint: str) -> None:
    _LAST_SETUP.delete(agent.state_folder)  # A run that fails may undo the last one.
    project_hooks.run(agent, "setup", hint)
    if has_inputs(agent.context):
        _LAST_SETUP.save(agent.state_folder, digest(agent.context, agent.worktree))


def after_rebuild(agent: Agent) -> None:
    """Make what no checkpoint has: the included files, and what `setup` installs."""
    since = files.next_tick(agent.home)
    try:
        if included.patterns(agent.context):
            _copy_included(agent)
        _run(agent, "The worktree is back. Fix the hook, and run it there by hand.")
    finally:
        found = status.status(agent.worktree, ignored=True)
        agent_changes.mark_provided_since(agent, found.uncommitted | found.ignored, since)


def has_inputs(context: Context) -> bool:
    return bool(context.settings.setup_inputs and project_hooks.command(context, "setup"))


def require_trust(context: Context) -> None:
    """Call this before a command that may run `setup` again."""
    if has_inputs(context):
        project_hooks.require_trust(context, "setup")


def digest(context: Context, root: Path) -> str:
    """A digest of the `setup` command and of its inputs as they are in this worktree."""
    patterns = [pattern.strip("/") for pattern in context.settings.setup_inputs]
    tracked = git(root, "ls-files", "-z", "--", *(f":(glob){p}" for p in patterns)).fields
    hasher = hashlib.sha256(files.as_bytes(project_hooks.command(context, "setup")))
    for name in sorted({*tracked, *patterns}):  # An input such as `.env` is not tracked.
        if (root / name).is_file():
            hasher.update(files.as_bytes(f"\0{name}\0"))
            with (root / name).open("rb") as file:
                hasher.update(hashlib.file_digest(file, "sha256").digest())
    return hasher.hexdigest()


def is_stale(agent: Agent) -> bool:
    if not (agent.has_worktree_here and has_inputs(agent.context)):
        return False
    return _LAST_SETUP.load(agent.state_folder) != digest(agent.context, agent.worktree)


def run_if_stale(agent: Agent, hint: str) -> None:
    """Run `setup` again if its inputs have changed. The caller holds the agent's lock.

    Work in installed packages that it overwrites goes to the home's `scratch/`. It is not put
    back, since the package may now have another version.
    """
    if not is_stale(agent):
        return
    # Not in the home yet, where a sandboxed agent or its `setup` could put links in the way.
    backup = agent.state_folder / f"before-setup-{files.random_hex(3)}"
    copied = _copy_work_in_caches(agent, backup)
    try:
        _run_again(agent, hint)
    finally:
        for path in copied:
            now = agent.worktree / path
            if now.is_file() and filecmp.cmp(backup / path, now, shallow=False):
                (backup / path).unlink()
        files.prune_empty_folders(backup)
        if lost := [path for path in copied if (backup / path).exists()]:
            if files.is_real_folder(agent.home / "scratch"):
                backup = Path(shutil.move(backup, agent.home / "scratch"))
            agent.warn(f"setup has overwritten {short_list(lost)}; what was there is in {backup}")


def _run_again(agent: Agent, hint: str) -> None:
    agent.announce("run setup")
    agent.note("its setup_inputs have changed, so setup runs again")
    # The agent may be at work meanwhile. So of the files that change, only ignored ones and those
    # that `setup` made before count as its output.
    everything = agent_changes.of_checkout(agent.worktree).uncommitted
    own = agent_changes.of_agent(agent, ignored=True)
    since = files.next_tick(agent.home)
    try:
        _run(agent, hint)
    finally:
        ignored = agent_changes.of_checkout(agent.worktree, ignored=True).ignored - own.ignored
        agent_changes.mark_provided_since(agent, ignored | (everything - own.uncommitted), since)


def _copy_work_in_caches(agent: Agent, backup: Path) -> list[str]:
    from agenthome.saving.caches import Caches

    root, copied = agent.worktree, []
    caches = Caches(root, disposable=agent.context.settings.disposable)

    def skip(path: str, info: os.stat_result) -> bool:
        return path == ".git" or not os.access(root / path, os.R_OK) or caches.can_drop(path, info)

    for path, info in files.walk(root, skip):
        if stat.S_ISREG(info.st_mode) and not caches.work.isdisjoint(files.self_and_parents(path)):
            (backup / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / path, backup / path)
            copied.append(path)
    return copied
