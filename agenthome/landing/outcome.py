"""What follows the gates: closing the tasks of work that has landed, or sending the work back."""

from agenthome.agents.workspace import move_checkout
from agenthome.errors import AgenthomeError, CheckError, FailedError, Fault, RefusedError
from agenthome.git import refs
from agenthome.landing.candidate import Candidate
from agenthome.landing.delivery import Delivery
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import events
from agenthome.project.store.events import EventKind
from agenthome.results.landing import Landed
from agenthome.results.tasks import CheckRun, Finding
from agenthome.sessions.confinement import sandbox
from agenthome.tasks import brief, close, feedback
from agenthome.util.text import count


def finish(landed: Candidate) -> Landed:
    """Record that work has reached main.

    This must be safe to repeat. If a command is killed after main has moved, the next one finds the
    work already there and comes here again.
    """
    agent = landed.agent
    if not landed.options.moves_main:
        return _result(landed, landed.main)
    is_merge = landed.result != landed.main and not landed.options.squash
    is_squashed = not (is_merge or refs.is_ancestor(agent.repo, landed.commit, landed.result))
    if landed.paths or is_squashed:
        agent = agent.replace(landed=True).save()
    _close_tasks(landed)
    try:
        brief.follow_task(agent)
        if is_squashed:
            follow_main(agent, landed.commit, landed.result)
    except FailedError as error:
        again = f"run `agenthome land {agent.name}` again once that is fixed"
        agent.warn(f"it has landed, but its home{agent.on_host} was not updated: {error}; {again}")
    return _result(landed, landed.result)


def _result(landed: Candidate, after: str) -> Landed:
    name, branch = landed.agent.name, landed.context.main_branch
    return Landed(
        name, branch, landed.main, after, landed.paths, landed.evidence, landed.why or None
    )


def _close_tasks(landed: Candidate) -> None:
    agent, context, assignment = landed.agent, landed.context, landed.assignment
    agent.announce("close the task")
    if landed.result == landed.main:
        if assignment:
            close.mark_found_on_main(agent, assignment, landed.commit, landed.main)
        return
    changed = count(len(landed.paths), "path")
    summary = f"{context.main_branch} is now at {landed.result[:10]}: {changed} changed"
    if assignment is None:
        events.append_for(agent, EventKind.LANDED, summary)
        return
    for task in close.tasks_in(agent, assignment, landed.commit, landed.main):
        close.mark_landed(
            context, task, agent.name, landed.result, summary, landed.evidence, is_news=True
        )


@at_site
def follow_main(agent: Agent, delivered: str, main: str) -> None:
    """Move the agent's branch off commits that main has a copy of, unless it has made more."""
    is_on_branch = refs.points_at(agent.worktree, "HEAD") == agent.checkout.branch
    if is_on_branch and refs.resolve(agent.worktree, "HEAD") == delivered:
        try:
            move_checkout.reset_branch(agent, delivered, main)
        except (FailedError, RefusedError) as error:
            agent.warn(f"its branch stays on the old commits: {error}")


def send_back(delivery: Delivery, error: AgenthomeError) -> None:
    """Make a failed task its agent's again: it is told why, and `task wait` waits for it."""
    agent, assignment = delivery.agent, delivery.assignment
    finding, check = error.details.get("finding"), error.details.get("check")
    if error.fault is not Fault.WORK or error.code == "task_failed":  # Verifying sends that back.
        return
    if not (isinstance(error, CheckError) or finding):  # Nothing was judged.
        return
    # With no task, a stopped agent would get the message long after it was true.
    if not (assignment.signal if assignment else agent.site.session().is_running):
        return
    if not isinstance(finding, Finding):
        detail = error.message
        if error.code == "conflict":
            detail += f"; merge {agent.context.main_name} into your branch"
        finding = Finding("land", False, detail)
    checks = [check] if isinstance(check, CheckRun) else []
    judged, is_rejection = (assignment, delivery.status), error.code == "rejected"
    if report := feedback.fail(agent, [finding], checks, judged, is_rejection=is_rejection):
        error.details["report"] = report.path
        error.advice = (
            f"{agent.name} has the reason in its TASK.md, and is told if it is "
            f"running. Otherwise start it. Then run `agenthome task wait {agent.name}`."
        )
        if error.code in ("not_proven", "undoes_work"):
            error.advice += f" To land it as it is, run `agenthome review approve {agent.name}`."
        if checks and sandbox.holds_code_of(agent):
            error.advice += f" {sandbox.HINT}"
