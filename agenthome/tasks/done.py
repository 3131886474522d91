"""`task done` and `task block`: an agent's signals that it has finished, or is stuck."""

from agenthome.agents.workspace.home import current_agent
from agenthome.errors import AgenthomeError, InputError, short_list
from agenthome.git.status import Status, paused_operation
from agenthome.project import permissions
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.permissions import Permission
from agenthome.project.store import events, task_store
from agenthome.project.store.events import EventKind
from agenthome.project.task import Signal
from agenthome.results.tasks import Blocked, Done
from agenthome.sessions import window
from agenthome.sessions.process import project_hooks
from agenthome.tasks import findings, observe, stray_files
from agenthome.util.text import now

_MAX_NOTE = _MAX_REASON = 10_000


def done(context: Context, note: str) -> Done:
    """This takes no lock, because a sandboxed agent cannot take one."""
    if len(note) > _MAX_NOTE:
        hint = "Put the details in a file in reports/, and run this again with a shorter note."
        raise InputError("usage", f"the note has more than {_MAX_NOTE:,} characters", hint)
    agent, assignment = _own_task(context)
    status = findings.status_for_verifying(agent, None)
    # Check before saving the signal, since a lead who is waiting may retire the agent right away.
    missing = findings.failures(agent, assignment, status) or _uncommitted(agent, status)
    commit, note = status.head if status else None, context.masked(note.replace("\0", ""))
    task_store.save_signal(agent, Signal(assignment.baseline.key, now(), commit, note))
    events.append_signal(agent, EventKind.DELIVERED, assignment.task.id, note)
    return Done(agent.name, assignment.task.id, commit, missing)


def block(context: Context, reason: str) -> Blocked:
    if not reason.strip() or len(reason) > _MAX_REASON:
        hint = "Say what stops you, and what you need. Put any details in a file in reports/."
        raise InputError("usage", f"the reason must have 1 to {_MAX_REASON:,} characters", hint)
    agent, assignment = _own_task(context)
    task_id, reason = assignment.task.id, context.masked(reason.replace("\0", "").strip())
    task_store.BLOCK.save(agent.inbox, Signal(assignment.baseline.key, now(), None, reason))
    events.append_signal(agent, EventKind.BLOCKED, task_id, reason)
    # The supervisor notifies for a running agent. One under `exec` has no supervisor.
    if events.is_writable(context) and not window.is_running(agent):
        try:
            project_hooks.notify(context, agent, EventKind.BLOCKED, reason, task_id)
        except AgenthomeError as error:
            agent.warn(f"nobody was notified: {error}")
    return Blocked(agent.name, task_id, reason)


def _uncommitted(agent: Agent, status: Status | None) -> tuple[str, ...]:
    """Verification may pass with these, but no land does."""
    if status is None:
        return ()
    if paused := paused_operation(agent.checkout.git_dir):
        return (f"work: the {paused} is not finished",)
    paths = sorted(status.uncommitted - stray_files.among(agent.worktree, status.untracked))
    advice = f"work: commit or remove {short_list(paths)}"
    return (agent.context.masked(advice),) if paths else ()


def _own_task(context: Context) -> tuple[Agent, task_store.Assignment]:
    agent = current_agent(context)
    permissions.require(context, Permission.SIGNAL, agent.name)
    return agent, observe.require_open(agent)
