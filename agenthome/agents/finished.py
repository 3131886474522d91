"""Whether an agent has finished its work, so that retiring may stop it. The lead decides this."""

from datetime import UTC, datetime

from agenthome.git import merged_work, refs
from agenthome.project.agent import Agent
from agenthome.project.store import task_store
from agenthome.sessions import messages
from agenthome.util import parallel

_SECONDS_FOR_LAST_TURN = 30


def target_tip(agent: Agent) -> str | None:
    """Where the branch that its work is for is. Retiring must work even if main is gone."""
    return refs.tip(agent.repo, agent.target_branch)


def is_landed(agent: Agent, commit: str) -> bool:
    """Whether the commit's work is on the agent's target, by a merge, a rebase or a squash."""
    target = target_tip(agent)
    return bool(target and merged_work.is_merged(agent.repo, commit, target))


def why_not_to_stop(agent: Agent) -> str:
    """Words that follow "it is", if the agent must be left running. Otherwise an empty string."""
    session, latest = agent.site.session(), task_store.assignment(agent)
    if not session.is_running:  # On a host, it may have started since this was fetched.
        return "running"
    if owed := _what_it_owes(agent):
        return f"running, and {owed}"
    # Some runtimes never say what they are doing. A task that has ended well is the only sign.
    is_task_done = latest is not None and latest.attempt.has_succeeded
    if session.activity == "unknown" or (session.activity == "starting" and is_task_done):
        return "" if is_task_done else "running, and may be busy"
    if session.activity == "waiting":
        return "waiting for an answer"
    if session.activity != "idle":
        return "still working"
    return "running, and has a message to read" if messages.queued(agent) else ""


def wait_for_last_turn(agent: Agent) -> None:
    """An agent signals in the middle of a turn, so its work can land before that turn has ended."""

    def has_ended() -> bool:
        agent.site.update()
        return agent.site.session().activity != "working"

    if agent.operation or agent.site.session().activity != "working":
        return
    latest = task_store.assignment(agent)
    if latest and latest.attempt.end and latest.attempt.has_succeeded:
        age = datetime.now(UTC) - datetime.fromisoformat(latest.attempt.end.time)
        agent.announce("wait for its turn to end")
        parallel.wait_for(has_ended, _SECONDS_FOR_LAST_TURN - age.total_seconds(), pause=0.3)


def _what_it_owes(agent: Agent) -> str | None:
    tip = agent.site.tip() if agent.has_worktree else None
    if task := task_store.open_assignment(agent):
        # A delivery that someone has merged by hand leaves its task open.
        has_delivered_commits = not task.state.needs_agent and tip != task.baseline.revision
        if not (tip and has_delivered_commits):
            return "has an open task"
    if tip and not is_landed(agent, tip):
        return f"its work is not on {agent.target_branch}"
    return None
