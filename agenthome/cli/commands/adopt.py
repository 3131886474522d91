"""`agenthome team adopt`"""

from agenthome.cli import agent_views
from agenthome.cli.commands.define import ALLOW, DRY_RUN, argument, command, option
from agenthome.cli.commands.team import answer_for_each
from agenthome.cli.invocation import Invocation


@command("team adopt")
def adopt(
    cli: Invocation,
    path: str = argument("PATH", "The worktree, or a folder in it."),
    name: str | None = option("--name NAME", "The agent's name. By default, from the branch."),
    profile: str = option("--profile PROFILE", "Its role, as `[BLUEPRINT/]PROFILE`.", "developer"),
    runtime: str | None = option("--runtime NAME", "The program that it runs in."),
    model: str | None = option("--model MODEL", "The model that it uses."),
    base: str | None = option(
        "--base BRANCH", "The branch that its work is for. By default, the one it was made from."
    ),
    allow: list[str] | None = ALLOW,
    start: bool = option("--start", "Also start the agent, as `team up` does."),
    dry_run: bool = DRY_RUN,
) -> None:
    """Make an agent of a worktree that exists already.

    The worktree moves into the agent's new home, with its branch, its reflog and
    all of its files, whether they are staged, unstaged, untracked or ignored.
    If an earlier adoption was interrupted, this finishes it.
    """
    agent = cli.team.adopt(
        path,
        name=name,
        profile=profile,
        runtime=runtime,
        model=model,
        base=base,
        allow=allow,
        start=start,
        dry_run=dry_run,
    )
    answer_for_each(cli, [agent], lambda adopted: agent_views.added(adopted, "Adopted"))
