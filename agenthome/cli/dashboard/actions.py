"""What the keys do to the selected agent. Each action returns what to say when it has ended."""

from collections.abc import Awaitable, Callable
from functools import partial

from agenthome.cli import agent_views, checkpoint_views, delivery_views, verdicts
from agenthome.cli.dashboard.jobs import Job
from agenthome.team import Team
from agenthome.util.text import count
from agenthome.util.value import Value


async def _attach(job: Job) -> str:
    if not job.agent.running:
        return f"{job.name} is not running. Press u to start it."
    await job.attach()
    return ""


async def _message(job: Job) -> str:
    text = await job.ask(f"Message to {job.name}", "send")
    return agent_views.sent(await job.call("Sending to", Team.send, job.name, text))


async def _verify(job: Job) -> str:
    report = await job.call("Verifying", Team.verify, job.name)
    if error := verdicts.of_report(report):
        error.message += f": {'; '.join(report.failures)}"
        raise error
    return f"{job.name}'s task is verified."


def _commit(job: Job) -> str:
    shown = job.commit_shown
    return f"{job.name}'s commit {shown[:10]}" if shown else f"{job.name}'s latest commit"


async def _approve(job: Job) -> str:
    detail = "A run that waits for this approval will land or submit it."
    await job.choose(f"Approve {_commit(job)}?", detail, y="approve")
    review = await job.call("Approving", Team.approve, job.name, commit=job.commit_shown)
    return delivery_views.reviewed(review)


async def _reject(job: Job) -> str:
    note = await job.ask(f"What is wrong with {_commit(job)}?", "reject")
    review = await job.call("Rejecting", Team.reject, job.name, note, commit=job.commit_shown)
    return delivery_views.reviewed(review)


async def _land(job: Job) -> str:
    branch, keys = job.agent.lands_on or "main", {"y": "land", "s": "land as one commit"}
    detail = f"Its latest commit is checked. If it passes, {branch} moves. Nothing is pushed."
    if job.agent.changed:
        keys["c"] = f"commit its {count(job.agent.changed, 'uncommitted file')}, and land"
    key = await job.choose(f"Land {job.name}?", detail, **keys)
    result = await job.call("Landing", Team.land, job.name, squash=key == "s", commit=key == "c")
    retired = f"\nRetired {job.name}." if result.retired else ""
    return delivery_views.landed(result) + retired


async def _submit(job: Job) -> str:
    detail = (
        "Its latest commit is checked. If it passes, it is pushed and a pull request is opened."
    )
    key = await job.choose(f"Submit {job.name}?", detail, y="submit", d="submit as a draft")
    result = await job.call("Submitting", Team.submit, job.name, draft=key == "d")
    return "\n".join(delivery_views.submitted(result))


async def _start(job: Job, *, resume: bool = False) -> str:
    agents = await job.call("Starting", Team.up, [job.name], resume=resume)
    return " ".join(map(agent_views.started, agents))


async def _stop(job: Job) -> str:
    detail = "Its turn is cut short. Its files and its conversation stay."
    await job.choose(f"Stop {job.name}?", detail, y="stop")
    (after,) = await job.call("Stopping", Team.down, [job.name])
    return f"Stopped {job.name}." if after.steps else f"{job.name} was not running."


async def _retire(job: Job) -> str:
    detail = "Its work is saved, then its home and its worktree are removed."
    forced = "with --force, even if busy or changed"
    key = await job.choose(f"Retire {job.name}?", detail, y="retire", f=forced)
    await job.call("Retiring", Team.retire, job.name, force=key == "f")
    return f"Retired {job.name}. `agenthome team restore {job.name}` brings it back."


async def _rewind(job: Job) -> str:
    listed = await job.call("Reading the checkpoints of", Team.checkpoints, job.name)
    if not listed:
        return f"{job.name} has no checkpoints yet."
    number = 0
    while True:
        shown, keys = listed[number], {"y": "rewind to it", "j": "older", "k": "newer"}
        detail = "\n".join(checkpoint_views.details(shown))
        title = f"{job.name}'s checkpoint {shown.id} ({number + 1} of {len(listed)})"
        key = await job.choose(title, detail, **keys)
        if key == "y":
            result = await job.call("Rewinding", Team.rewind, job.name, shown.id)
            return "\n".join(checkpoint_views.rewound(result))
        number = min(number + 1, len(listed) - 1) if key == "j" else max(number - 1, 0)


class Shortcut(Value):
    label: str
    help: str
    action: Callable[[Job], Awaitable[str]]


# What asks first has a capital letter. Otherwise "ls" or "only", typed here by mistake, would land.
BY_KEY = {
    "enter": Shortcut("attach", "Attach to its window. Ctrl-B D comes back.", _attach),
    "m": Shortcut("message", "Send it a message", _message),
    "v": Shortcut("verify", "Verify its task", _verify),
    "L": Shortcut("land", "Land its work", _land),
    "A": Shortcut("approve", "Approve its commit", _approve),
    "x": Shortcut("reject", "Reject its commit", _reject),
    "S": Shortcut("submit", "Push its work, and open a pull request", _submit),
    "u": Shortcut("start", "Start it", _start),
    "U": Shortcut(
        "resume", "Start it, and continue its conversation", partial(_start, resume=True)
    ),
    "D": Shortcut("stop", "Stop it", _stop),
    "C": Shortcut("checkpoints", "Show its checkpoints, and rewind to one", _rewind),
    "R": Shortcut("retire", "Retire it", _retire),
}
