"""Moving an agent's branch between tasks, so that no pull request holds another task's commits."""

from agenthome.agents.workspace import move_checkout
from agenthome.errors import RefusedError
from agenthome.git import merged_work, refs
from agenthome.project.agent import Agent
from agenthome.project.store import submissions, task_store
from agenthome.project.task import TaskState


def starting_point(agent: Agent, tip: str) -> str:
    """A new task starts on main if the branch's work is submitted or squashed, else on `tip`."""
    main = agent.context.main_tip()
    if refs.is_ancestor(agent.repo, tip, main):
        return tip
    if is_safe_elsewhere(agent, tip):
        return main
    last = task_store.assignment(agent)
    submitted_task = last.task.id if last and last.state is TaskState.SUBMITTED else ""
    for submission in (s for s in submissions.of_agent(agent) if s.is_open):
        is_in_branch = refs.is_ancestor(agent.repo, str(submission.commit), tip)
        if is_in_branch or submission.task == submitted_task:
            message = (
                f"{agent.name} has commits that its branch {submission.branch} on the remote lacks"
            )
            hint = (
                f"Run `agenthome submit {agent.name}` again, "
                f"or set them aside with `agenthome lease reset {agent.name}`."
            )
            raise RefusedError("unlanded", message, hint)
    if submissions.of_agent(agent):
        warning = "its branch has commits that were never submitted, which go with this task"
        agent.warn(warning)
    return tip


def is_safe_elsewhere(agent: Agent, tip: str) -> bool:
    """Whether the branch can leave this commit, because it is submitted or is on main."""
    repo, main = agent.repo, agent.context.main_tip()
    submitted = (s.commit for s in submissions.of_agent(agent) if s.commit and not s.landed)
    is_submitted = any(merged_work.has_only_caught_up(repo, c, tip, main) for c in submitted)
    return is_submitted or merged_work.is_merged(repo, tip, main)


def move(agent: Agent, tip: str, start: str) -> None:
    if tip != start:
        move_checkout.reset_branch(agent, tip, start)
