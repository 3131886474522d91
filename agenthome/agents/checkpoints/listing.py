"""`checkpoints`: list an agent's checkpoints."""

from itertools import pairwise

from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.results.checkpoints import Checkpoint
from agenthome.saving.checkpoints import store


def checkpoints(context: Context, name: str) -> list[Checkpoint]:
    agent = context.agent(name)
    agent.require_worktree()
    return _list(agent)


@at_site
def _list(agent: Agent) -> list[Checkpoint]:
    stored = list(store.newest_first(agent))
    listed = []
    uncommitted = [*(checkpoint.state.uncommitted for checkpoint in stored), {}]
    for checkpoint, (new, old) in zip(stored, pairwise(uncommitted), strict=True):
        top = checkpoint.state.repos[0]
        changed = (
            path for path in new.keys() | old.keys() if new.get(path, ()) != old.get(path, ())
        )
        listed.append(
            Checkpoint(
                checkpoint.id,
                checkpoint.time,
                checkpoint.reason,
                top.head,
                paths=tuple(sorted(new)),
                changed=tuple(sorted(changed)),
                branch=top.branch,
                left_out=tuple(path for path, _ in checkpoint.state.left_out),
            )
        )
    return listed
