"""A merge of main that is left in an agent's worktree, with its conflicts for the agent to fix."""

import os

from agenthome.errors import CheckError, short_list
from agenthome.git import status
from agenthome.guard.lease import check
from agenthome.landing import uncommitted
from agenthome.landing.commits import wording, write
from agenthome.landing.gates import lease
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes


def begin(agent: Agent, main: str) -> None:
    """The caller holds the agent's lock."""
    work = write.read(agent.repo, agent.site.tip() or main, f"^{main}")
    choices = wording.for_sync(agent.target_name, agent.checkout.branch, work)
    recent, author = write.recent(agent.repo, main), write.author_for(agent)
    message = write.accepted_message(agent.context, choices, recent, author)
    agent.site.share("sync", main)
    _merge(agent, main, message)


@at_site
def _merge(agent: Agent, main: str, message: str) -> None:
    uncommitted.run_git(agent, ("merge", "--no-ff", "--no-commit", f"--message={message}", main))


@at_site
def conflicts(agent: Agent) -> list[str]:
    """The paths that git still counts as unresolved."""
    entries = status.index_entries(agent.worktree)
    return list(dict.fromkeys(entry.path for entry in entries if entry.stage != "0"))


@at_site
def finish(agent: Agent) -> None:
    """Commit the merge, if there is one. A later gate looks for conflict markers."""
    merge_head = agent.checkout.git_dir / "MERGE_HEAD"
    if not merge_head.exists():
        return
    # A binary or deleted file has no markers, so committing it unseen would pick a side.
    began, files = merge_head.stat().st_mtime_ns, {p: agent.worktree / p for p in conflicts(agent)}
    present = {path: file.lstat() for path, file in files.items() if os.path.lexists(file)}
    if untouched := [path for path, info in present.items() if info.st_ctime_ns <= began]:
        message = f"it has not resolved the conflicts in {short_list(untouched, 20)}"
        raise CheckError("conflict", message, "Resolve them, and commit the merge.")
    # What the merge has staged is main's. The rest is checked before it becomes an object.
    own = agent_changes.of_agent(agent).replace(staged=frozenset())
    lease.refuse_any(agent, check.of_agent(agent, status=own).violations)
    uncommitted.require_git(agent, ("add", "--update", ":/"))
    uncommitted.require_git(agent, ("commit", "--quiet", "--no-edit", "--cleanup=strip"))
