"""The commands that list an agent's checkpoints, and bring one back."""

from agenthome.cli import checkpoint_views
from agenthome.cli.commands.define import DRY_RUN, NAME, argument, command, option
from agenthome.cli.invocation import Invocation

_PATH = option(
    "--path PATH",
    "Bring back only this file or folder, named from the top of the worktree, and leave HEAD and "
    "the index alone. Repeat for more paths.",
)


@command("checkpoints")
def checkpoints(cli: Invocation, name: str = NAME) -> None:
    """List the saved states of an agent's worktree.

    One is taken before each git command that can discard work, before each
    shell command, at the end of each turn and every 30 seconds, if anything has
    changed. The newest is first. Each shows its commit, and the paths that were
    added (A), modified (M) or deleted (D) since that commit.
    """
    listed = cli.team.checkpoints(name)
    cli.answer({"checkpoints": listed}, checkpoint_views.listing(name, listed))


@command("rewind")
def rewind(
    cli: Invocation,
    name: str = NAME,
    checkpoint: str | None = argument(
        "[CHECKPOINT]",
        "Its id, as `checkpoints` shows it. By default, the one from before the latest losses.",
        None,
    ),
    path: list[str] | None = _PATH,
    dry_run: bool = DRY_RUN,
) -> None:
    """Bring back an agent's work as a checkpoint has it.

    HEAD, the index and the files are put back. What was there before becomes a
    checkpoint first, so a rewind can be undone. A running agent is told.
    """
    result = cli.team.rewind(name, checkpoint, paths=path, dry_run=dry_run)
    cli.answer(result, checkpoint_views.rewound(result))
