"""What follows the gates: closing the tasks of work that has landed, or sending the work back."""

from agenthome.agents.workspace import move_checkout, worktree
from agenthome.errors import AgenthomeError, CheckError, FailedError, Fault, RefusedError
from agenthome.git import merged_work, refs
from agenthome.landing.candidate import Candidate
from agenthome.landing.commits import wording, write
from agenthome.landing.delivery import Delivery
from agenthome.landing.evidence import note
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.project.store import events, lands
from agenthome.project.store.events import EventKind
from agenthome.project.store.task_store import Assignment
from agenthome.results.landing import Landed
from agenthome.results.tasks import CheckRun, Finding
from agenthome.sessions.confinement import sandbox
from agenthome.tasks import brief, close, feedback
from agenthome.util.text import count, cut, now


def record(merged: Candidate) -> None:
    """Store what a later command needs to know of a land that is about to move main."""
    agent = merged.agent
    note.write(merged, merged.result)
    others = filter(None, (merged.main, merged.from_remote, *merged.left_behind))
    work = [] if merged.tasks else write.read(agent.repo, merged.commit, "--not", *others)
    land = lands.Land(
        lands.new_id(),
        now(),
        agent.record,
        tuple(task.id for task in merged.tasks),
        wording.purpose(wording.goals(merged.context, merged.tasks), work),
        merged.branch,
        before=merged.main,
        after=merged.result,
        work=merged.commit,
        from_remote=merged.from_remote,
    )
    lands.save(merged.context, land)
    if _is_copied(merged) and not merged.left_behind:  # It would speak for those commits too.
        merged_work.remember(agent.repo, agent.id, merged.commit, merged.result)


def finish(landed: Candidate) -> Landed:
    """Record that work has reached main.

    This must be safe to repeat. If a command is killed after main has moved, the next one finds the
    work already there and comes here again.
    """
    agent, is_main = landed.agent, landed.branch == landed.context.main_branch
    if not landed.options.moves_main:
        return _result(landed, landed.main)
    is_copied, lands_on = _is_copied(landed), None if is_main else landed.branch
    if landed.paths or is_copied:
        agent = agent.replace(landed=True).save()
    _close_tasks(landed)
    try:
        if is_copied:
            agent.site.share("merge", landed.result)
            follow_main(agent, landed.commit, landed.result)
        # While its branch has commits of the old target, its next land must not take them along.
        has_followed = not landed.left_behind or agent.site.tip() == landed.result
        if lands_on != agent.record.lands_on and has_followed:
            _retarget(agent, lands_on)
            agent = agent.replace(lands_on=lands_on).save()
        brief.follow_task(agent)
    except FailedError as error:
        again = f"run `agenthome land {agent.name}` again once that is fixed"
        agent.warn(f"it has landed, but its home{agent.on_host} was not updated: {error}; {again}")
    return _result(landed, landed.result)


def _is_copied(landed: Candidate) -> bool:
    """Whether main has the work in other commits than the agent's."""
    if landed.result != landed.main and landed.strategy == "merge":
        return bool(landed.left_behind)
    return not refs.is_ancestor(landed.agent.repo, landed.commit, landed.result)


@at_site
def _retarget(agent: Agent, lands_on: str | None) -> None:
    """After `--into`, the agent's branch follows that one, and so its next work goes there too."""
    worktree.install_guard(agent.replace(lands_on=lands_on).save())


def _result(landed: Candidate, after: str) -> Landed:
    name, why = landed.agent.name, landed.why or None
    return Landed(name, landed.branch, landed.main, after, landed.paths, landed.evidence, why)


def _close_tasks(landed: Candidate) -> None:
    agent, context, assignment = landed.agent, landed.context, landed.assignment
    agent.announce("close the task")
    if landed.result == landed.main:
        if assignment:
            close.mark_found_on_main(agent, assignment, landed.commit, landed.branch)
            if landed.commit == assignment.baseline.revision:
                _point_to_answer(agent, assignment)
        return
    changed = count(len(landed.paths), "path")
    summary = f"{landed.branch} is now at {landed.result[:10]}: {changed} changed"
    if assignment is None:
        events.append_for(agent, EventKind.LANDED, summary)
        return
    for task in close.tasks_in(agent, assignment, landed.commit, landed.main):
        close.mark_landed(
            context, task, agent.name, landed.result, summary, landed.evidence, is_news=True
        )


def _point_to_answer(agent: Agent, assignment: Assignment) -> None:
    """A task that changes no file may have been a question."""
    words = agent.context.masked(assignment.signal.note).split() if assignment.signal else []
    said = f', and said "{cut(" ".join(words), 300)}"' if words else ""
    folder = f"{agent.home / 'reports'}{agent.on_host}"
    agent.note(f"it changed no file{said}. Any report is in {folder}")


@at_site
def follow_main(agent: Agent, delivered: str, main: str) -> None:
    """Move the agent's branch off commits that main has a copy of, unless it has made more."""
    is_on_branch = refs.points_at(agent.worktree, "HEAD") == agent.checkout.branch
    if is_on_branch and refs.resolve(agent.worktree, "HEAD") == delivered:
        try:
            move_checkout.reset_branch(agent, delivered, main)
        except (FailedError, RefusedError) as error:
            agent.warn(f"its branch stays on the old commits: {error}")


def _next_step(delivery: Delivery) -> str:
    name = delivery.agent.name
    wait = f"land {name} --wait" if delivery.options.moves_main else f"task wait {name}"
    session = delivery.agent.site.session()
    if session.is_running and session.activity == "unknown":
        return f"Tell it so, then run `agenthome {wait}`."
    if session.is_running:
        return f"It has been told, so run `agenthome {wait}`."
    return f"Run `agenthome team up {name}`, then `agenthome {wait}`."


def _catch_up_advice(delivery: Delivery) -> str:
    name = delivery.branch_name
    if delivery.left_behind:
        return f"run `git rebase --onto {name} {delivery.left_behind[0][:10]}`"
    if delivery.strategy == "rebase":
        return f"rebase your branch on {name}"
    return f"merge {name} into your branch"


def send_back(delivery: Delivery, error: AgenthomeError) -> None:
    """Make a failed task its agent's again: it is told why, and `task wait` waits for it."""
    agent, assignment = delivery.agent, delivery.assignment
    finding, check = error.details.get("finding"), error.details.get("check")
    if error.fault is not Fault.WORK or error.code == "task_failed":  # Verifying sends that back.
        return
    if not (isinstance(error, CheckError) or finding):  # Nothing was judged.
        return
    # With no delivered task, a stopped agent would get the message long after it was true.
    if not ((assignment and assignment.signal) or agent.site.session().is_running):
        return
    if not isinstance(finding, Finding):
        finding = Finding("land", False, error.message)
        if error.code == "conflict":
            finding = Finding("conflict", False, f"{error.message}; {_catch_up_advice(delivery)}")
    checks = [check] if isinstance(check, CheckRun) else []
    judged, is_rejection = (assignment, delivery.status), error.code == "rejected"
    if report := feedback.fail(agent, [finding], checks, judged, is_rejection=is_rejection):
        error.details["report"] = report.path
        error.advice = f"{agent.name} has the reason in its TASK.md. {_next_step(delivery)}"
        if error.code in ("not_proven", "undoes_work"):
            error.advice += f" To land it as it is, run `agenthome review approve {agent.name}`."
        if checks and sandbox.holds_code_of(agent):
            error.advice += f" {sandbox.HINT}"
