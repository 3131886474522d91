"""What the keys do to the selected agent. Each action returns what to say when it has ended."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Protocol, TypeVar

from agenthome.cli import verdicts, views
from agenthome.results.agents import AgentSummary
from agenthome.team import Team
from agenthome.util.value import Value

T = TypeVar("T")


class Job(Protocol):
    """What an action needs from the dashboard."""

    commit_shown: str | None
    """A verdict is for the diff on the screen, even if the agent has committed again since."""

    async def call(self, doing: str, work: Callable[[Team], T]) -> T: ...

    async def choose(
        self, question: str, detail: str, choices: Mapping[str, str]
    ) -> str | None: ...

    async def ask(self, title: str, verb: str) -> str | None: ...

    async def hand_over(self, doing: str, command: Callable[[Team], list[str]]) -> None: ...


async def _attach(job: Job, agent: AgentSummary) -> str | None:
    if not agent.running:
        return f"{agent.name} is not running. Press u to start it."
    await job.hand_over(f"Attaching to {agent.name}", partial(Team.attach_command, name=agent.name))
    return None


async def _message(job: Job, agent: AgentSummary) -> str | None:
    if not (text := await job.ask(f"Message to {agent.name}", "send")):
        return None
    sent = await job.call(
        f"Sending to {agent.name}", partial(Team.send, name=agent.name, text=text)
    )
    return views.sent(sent)


async def _verify(job: Job, agent: AgentSummary) -> str | None:
    report = await job.call(f"Verifying {agent.name}", partial(Team.verify, name=agent.name))
    if error := verdicts.of_report(report):
        error.message += f": {'; '.join(report.failures)}"
        raise error
    return f"{agent.name}'s task is verified."


def _commit(agent: AgentSummary, commit: str | None) -> str:
    return f"{agent.name}'s commit {commit[:10]}" if commit else f"{agent.name}'s latest commit"


async def _approve(job: Job, agent: AgentSummary) -> str | None:
    detail = "A run that waits for this approval will land or submit it."
    question = f"Approve {_commit(agent, job.commit_shown)}?"
    if not await job.choose(question, detail, {"y": "approve"}):
        return None
    work = partial(Team.approve, name=agent.name, commit=job.commit_shown)
    review = await job.call(f"Approving {agent.name}", work)
    return f"Approved {_commit(agent, review.commit)}."


async def _reject(job: Job, agent: AgentSummary) -> str | None:
    question = f"What is wrong with {_commit(agent, job.commit_shown)}?"
    if not (note := await job.ask(question, "reject")):
        return None
    work = partial(Team.reject, name=agent.name, note=note, commit=job.commit_shown)
    review = await job.call(f"Rejecting {agent.name}", work)
    return f"Rejected {_commit(agent, review.commit)}. {agent.name} gets your note."


async def _land(job: Job, agent: AgentSummary) -> str | None:
    detail = "Its latest commit is checked. If it passes, main moves. Nothing is pushed."
    choices = {"y": "land", "s": "land as one commit"}
    if not (key := await job.choose(f"Land {agent.name}?", detail, choices)):
        return None
    work = partial(Team.land, name=agent.name, squash=key == "s")
    return views.landed(await job.call(f"Landing {agent.name}", work))


async def _submit(job: Job, agent: AgentSummary) -> str | None:
    detail = (
        "Its latest commit is checked. If it passes, it is pushed and a pull request is opened."
    )
    choices = {"y": "submit", "d": "submit as a draft"}
    if not (key := await job.choose(f"Submit {agent.name}?", detail, choices)):
        return None
    work = partial(Team.submit, name=agent.name, draft=key == "d")
    return "\n".join(views.submitted(await job.call(f"Submitting {agent.name}", work)))


async def _start(job: Job, agent: AgentSummary, *, resume: bool = False) -> str | None:
    work = partial(Team.up, names=[agent.name], resume=resume)
    return " ".join(map(views.started_one, await job.call(f"Starting {agent.name}", work)))


async def _stop(job: Job, agent: AgentSummary) -> str | None:
    detail = "Its turn is cut short. Its files and its conversation stay."
    if not await job.choose(f"Stop {agent.name}?", detail, {"y": "stop"}):
        return None
    (after,) = await job.call(f"Stopping {agent.name}", partial(Team.down, names=[agent.name]))
    return f"Stopped {agent.name}." if after.steps else f"{agent.name} was not running."


async def _retire(job: Job, agent: AgentSummary) -> str | None:
    detail = "Its work is saved, then its home and its worktree are removed."
    choices = {"y": "retire", "f": "with --force, even if busy or changed"}
    if not (key := await job.choose(f"Retire {agent.name}?", detail, choices)):
        return None
    work = partial(Team.retire, name=agent.name, force=key == "f")
    await job.call(f"Retiring {agent.name}", work)
    return f"Retired {agent.name}. `agenthome team restore {agent.name}` brings it back."


class Action(Value):
    label: str
    help: str
    run: Callable[[Job, AgentSummary], Awaitable[str | None]]


# What asks first has a capital letter. Otherwise "ls" or "only", typed here by mistake, would land.
BY_KEY = {
    "enter": Action("attach", "Attach to its window. Ctrl-B D comes back.", _attach),
    "m": Action("message", "Send it a message", _message),
    "v": Action("verify", "Verify its task", _verify),
    "L": Action("land", "Land its work", _land),
    "A": Action("approve", "Approve its commit", _approve),
    "x": Action("reject", "Reject its commit", _reject),
    "S": Action("submit", "Push its work, and open a pull request", _submit),
    "u": Action("start", "Start it", _start),
    "U": Action("resume", "Start it, and continue its conversation", partial(_start, resume=True)),
    "D": Action("stop", "Stop it", _stop),
    "R": Action("retire", "Retire it", _retire),
}
