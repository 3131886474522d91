"""`task done`: an agent's signal that it has finished."""

from agenthome.results import Done
from agenthome.state import events, permissions, secrets, task_store
from agenthome.state.context import Context
from agenthome.state.permissions import Action
from agenthome.state.task_store import Signal
from agenthome.tasks import findings, task_state
from agenthome.workspace.current_agent import current_agent


def done(context: Context, note: str) -> Done:
    """This takes no lock, because a sandboxed agent cannot take one."""
    record = current_agent(context)
    permissions.require(context, Action.SIGNAL, record.name)
    task = task_state.require_unlanded(context, record).task
    status = findings.status_for_verifying(context, record, None)
    # Check before saving the signal, since a lead who is waiting may retire the agent right away.
    missing = findings.failures(context, record, task, status)
    note = secrets.mask(note.replace("\0", ""), secrets.current_and_former(record.home))
    signal = Signal(task.id, task_store.now(), status.head if status else None, note)
    task_store.save_signal(context, record, signal)
    events.append_delivery(context, record, signal)
    return Done(record.name, task.id, signal.commit, missing)
