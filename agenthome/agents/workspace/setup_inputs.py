"""`setup_inputs`: running `setup` again when a file that it depends on has changed."""

import hashlib
from contextlib import suppress
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git.runner import git
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, jsonfile
from agenthome.sessions.process import project_hooks
from agenthome.util import files
from agenthome.util.value import Value


class _LastSetup(Value):
    digest: str


def are_set(context: Context) -> bool:
    return bool(context.settings.setup_inputs and project_hooks.command(context, "setup"))


def digest(context: Context, worktree: Path) -> str:
    """A digest of the `setup` command and of its inputs as they are on disk."""
    patterns = [pattern.strip("/") for pattern in context.settings.setup_inputs]
    tracked = git(worktree, "ls-files", "-z", "--", *(f":(glob){p}" for p in patterns)).fields
    hasher = hashlib.sha256(files.as_bytes(project_hooks.command(context, "setup")))
    for name in sorted({*tracked, *patterns}):  # An input such as `.env` is not tracked.
        if (worktree / name).is_file():
            with (worktree / name).open("rb") as file:
                hasher.update(
                    files.as_bytes(f"\0{name}\0") + hashlib.file_digest(file, "sha256").digest()
                )
    return hasher.hexdigest()


def run_setup(agent: Agent, hint: str) -> None:
    _path(agent).unlink(missing_ok=True)  # A run that fails may undo the last one.
    project_hooks.run(agent, "setup", hint)
    if are_set(agent.context):
        jsonfile.save(_path(agent), _LastSetup(digest(agent.context, agent.worktree)))


def require_trust(context: Context) -> None:
    if are_set(context):
        project_hooks.require_trust(context, "setup")


def run_setup_again(agent: Agent, hint: str) -> None:
    """For an agent whose setup `is_stale`. The caller holds the agent's lock."""
    agent.announce("run setup")
    agent.note("its setup_inputs have changed, so setup runs again")
    # The agent may be at work meanwhile. So of the files that change, only ignored ones and those
    # that `setup` made before count as its output.
    everything = agent_changes.of_checkout(agent.worktree).uncommitted
    own = agent_changes.of_agent(agent, ignored=True)
    since = files.next_tick(agent.home)
    try:
        run_setup(agent, hint)
    finally:
        ignored = agent_changes.of_checkout(agent.worktree, ignored=True).ignored - own.ignored
        made = ignored | (everything - own.uncommitted)
        agent_changes.mark_provided(agent, agent_changes.changed_since(agent, made, since))


def is_stale(agent: Agent) -> bool:
    if not (agent.has_worktree_here and are_set(agent.context)):
        return False
    with suppress(InputError):  # If the file is damaged, `setup` runs and replaces it.
        last = jsonfile.load(_path(agent), _LastSetup)
        return last != _LastSetup(digest(agent.context, agent.worktree))
    return True


def _path(agent: Agent) -> Path:
    return agent.state_folder / "last-setup.json"
