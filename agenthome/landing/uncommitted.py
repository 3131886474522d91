"""`land --commit`: committing what an agent has left uncommitted."""

from agenthome.agents.workspace import health
from agenthome.errors import FailedError, RefusedError, short_list
from agenthome.git.runner import nul_joined
from agenthome.guard.lease import check
from agenthome.landing import delivery
from agenthome.landing.commits import wording, write
from agenthome.landing.gates import lease
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.site import at_site
from agenthome.project.store import agent_changes, task_store
from agenthome.sessions.process import as_agent, project_hooks
from agenthome.tasks import stray_files
from agenthome.util.files import as_bytes

_LOG = "logs/commit.log"
_ADD = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")


def commit(context: Context, name: str, given_message: str | None) -> bool:
    """Returns whether there was anything to commit."""
    with health.locked(context, name, Permission.LAND, "committing for") as agent:
        head = _head_if_uncommitted(agent)
        if head is None:
            return False
        if delivery.is_writing(agent):
            message = f"{agent.name} is still working, so its files may be half written"
            raise RefusedError("in_use", message, "Add --wait, or stop it first.")
        current = task_store.open_assignment(agent)
        tasks, main = [current.task] if current else [], agent.target_tip()
        work, recent = write.read(agent.repo, head, f"^{main}"), write.recent(agent.repo, main)
        choices = wording.for_work(wording.goals(context, tasks), work, recent)
        if given_message:
            choices = [context.masked(given_message)]
        trailers, author = wording.trailers(task.id for task in tasks), write.author_for(agent)
        if agent.record.adopted_from and not agent.site.session().was_launched:
            author = write.identity(context, "AUTHOR")  # The edits are from before it was an agent.
        message = write.accepted_message(context, choices, recent, author, trailers)
        return _commit(agent, message, str(author or write.identity(context, "AUTHOR")))


@at_site
def _head_if_uncommitted(agent: Agent) -> str | None:
    status = delivery.status_to_land(agent)
    return status.head if status.uncommitted else None


@at_site
def _commit(agent: Agent, message: str, author: str) -> bool:
    status = delivery.status_to_land(agent)
    # Before anything is staged, which would put a secret among the repo's objects.
    lease.refuse_any(agent, check.of_agent(agent, status=status).violations)
    if stray := stray_files.among(agent.worktree, status.untracked):
        agent_changes.mark_provided(agent, stray)
        why = "as they look like credentials or by-products, or are large"
        agent.warn(f"these files are not committed, {why}: {short_list(sorted(stray))}")
        status = status.replace(untracked=status.untracked - stray)
        if not status.uncommitted:
            return False
    paths = nul_joined(sorted(path.rstrip("/") for path in status.edited | status.untracked))
    require_git(agent, _ADD, paths)
    options = ("--quiet", "--cleanup=whitespace", f"--author={author}", "--file=-")
    require_git(agent, ("commit", *options), as_bytes(message))
    agent.note(f"committed {short_list(sorted(status.uncommitted))}")
    return True


def run_git(agent: Agent, words: tuple[str, ...], stdin: bytes = b"") -> as_agent.LoggedRun:
    """Git runs as the agent's checks do, since a hook or a filter may be the agent's own code."""
    command = as_agent.as_agent(agent, ("git", *words), "check")
    return project_hooks.run_and_track(agent, "check", command, agent.state_folder / _LOG, stdin)


def require_git(agent: Agent, words: tuple[str, ...], stdin: bytes = b"") -> None:
    ran = run_git(agent, words, stdin)
    if not ran.ok:
        message = f"could not commit {agent.name}'s files: git {ran.summary}"
        hint = "Its files are kept. Fix what git or its hook reports, then run this again."
        raise FailedError("git_failed", message, hint, log=agent.state_folder / _LOG)
