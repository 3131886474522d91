"""The commands that bring agents' work to main."""

from functools import partial

from agenthome.cli import delivery_views, verdicts
from agenthome.cli.commands.define import DRY_RUN, NAME, OPTIONAL_NAME, command, option
from agenthome.cli.commands.land import NO_CHECK
from agenthome.cli.commands.settings import offering_to_detect
from agenthome.cli.invocation import Invocation
from agenthome.errors import AgenthomeError, InputError, short_list


@command("conflicts")
def conflicts(cli: Invocation) -> None:
    """Predict merge conflicts between agents, and with main.

    Uncommitted work counts too. This changes nothing, and exits 1 if it finds a
    conflict.
    """
    pairs = cli.team.conflicts()
    lines = [f"{' and '.join(pair.between)}: {short_list(pair.paths, 20)}" for pair in pairs]
    cli.answer({"conflicts": pairs}, lines or "No conflicts.", error=verdicts.of_conflicts(pairs))


@command("sync")
def sync(
    cli: Invocation,
    name: str | None = OPTIONAL_NAME,
    everyone: bool = option("--all", "Sync every agent that is on its own branch."),
) -> None:
    """Bring an agent's branch up to date with main.

    Give a name or --all. This merges, or rebases if `land.strategy` is rebase.
    The agent's uncommitted edits are kept. On a conflict, nothing changes.
    """
    if (name is not None) == everyone:
        message = "a name cannot be used with --all" if everyone else "no agent was named"
        raise InputError("usage", message, "Give a name, or --all.")
    results = cli.team.sync_all() if name is None else [cli.team.sync(name)]
    data = {"synced": results, "failed": []} if everyone else results[0]
    cli.answer(data, [delivery_views.synced(result) for result in results] or "No agents.")


@command("submit")
def submit(
    cli: Invocation,
    name: str = NAME,
    draft: bool = option("--draft", "Open the pull request as a draft."),
    auto_merge: bool = option("--auto-merge", "Have it merged once the forge's rules are met."),
    branch: str | None = option(
        "--branch NAME",
        "The remote branch to push to. By default, it is named after the agent and the task.",
    ),
    no_check: bool = NO_CHECK,
    dry_run: bool = DRY_RUN,
) -> None:
    """Push an agent's work, and open or update its pull request.

    The work must first pass the checks of `agenthome land`, against the remote's
    main. --dry-run fetches, but runs no check commands and pushes nothing.
    """
    work = partial(
        cli.team.submit,
        name,
        draft=draft,
        branch=branch,
        auto_merge=auto_merge,
        dry_run=dry_run,
        no_check=no_check,
    )
    result = offering_to_detect(cli, work)
    cli.answer(result, delivery_views.submitted(result, dry_run=dry_run))


@command("pull")
def pull(cli: Invocation, dry_run: bool = DRY_RUN) -> None:
    """Update main from the remote, and follow up on pull requests.

    Main is only fast-forwarded. A task whose pull request was merged counts as
    landed. A pull request with a failed check, a conflict, a request for
    changes or an unresolved review thread goes back to its agent.
    """
    from agenthome.results.remotes import Pulled

    try:
        result = cli.team.pull(dry_run=dry_run)
    except AgenthomeError as error:
        done = error.details.get("done")
        if isinstance(done, Pulled):  # Only one part of it failed.
            cli.answer(done, delivery_views.pulled(done, dry_run=dry_run), error=error)
        raise
    cli.answer(result, delivery_views.pulled(result, dry_run=dry_run))
