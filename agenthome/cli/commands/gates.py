"""`agenthome review …` and `agenthome lease …`: what work must pass, besides its checks."""

from agenthome.cli import delivery_views, verdicts
from agenthome.cli.commands.define import AGENTS, NAME, OPTIONAL_NAME, command, option
from agenthome.cli.formatting import display_path
from agenthome.cli.invocation import Invocation, text_or_stdin

_COMMIT = option(
    "--commit ID",
    "The commit that you reviewed. By default, the commit that the review was requested for, or "
    "else the tip of the agent's branch.",
)


@command("review request")
def request(
    cli: Invocation,
    name: str = NAME,
    by: str = option(
        "--by REVIEWER", "The agent that will review NAME's commit.", ..., autocompletion=AGENTS
    ),
) -> None:
    """Give one agent the task of reviewing another agent's commit."""
    review = cli.team.request_review(name, by)
    cli.answer(
        review,
        f"{review.reviewer} is asked to review {review.agent}'s commit {review.commit[:10]}.",
        f"If it is not running, start it with `agenthome team up {review.reviewer}`.",
    )


@command("review approve")
def approve(
    cli: Invocation,
    name: str = NAME,
    note: str = option("--note TEXT", "What you checked.", ""),
    commit: str | None = _COMMIT,
) -> None:
    """Approve one commit of an agent's work.

    A later commit needs its own approval.
    """
    review = cli.team.approve(name, note=note, commit=commit)
    cli.answer(review, delivery_views.reviewed(review))


@command("review reject")
def reject(
    cli: Invocation,
    name: str = NAME,
    note: str = option("--note TEXT", "What is wrong. Give - to read it from stdin.", ...),
    commit: str | None = _COMMIT,
) -> None:
    """Reject one commit of an agent's work.

    The commit cannot land, and its author gets the note.
    """
    review = cli.team.reject(name, text_or_stdin(note, "the note"), commit=commit)
    cli.answer(review, delivery_views.reviewed(review))


@command("lease init")
def init_lease(cli: Invocation) -> None:
    """Write a starter agent-lease.json, unless there is one.

    The lease takes effect once you commit the file to the main branch.
    """
    path = cli.team.init_lease()
    message = f"Edit {display_path(path)}, and commit it to the main branch to put it in force."
    cli.answer({"path": path}, message)


@command("lease check")
def check_lease(
    cli: Invocation,
    name: str | None = OPTIONAL_NAME,
    base: str | None = option("--base REF", "Compare with REF instead of main."),
    staged: bool = option("--staged", "Check only the staged changes."),
) -> None:
    """Check an agent's changes against the lease.

    With no name, this checks the checkout that you are in. It lists each path
    that breaks the lease, and exits 1 if there is any.
    """
    result = cli.team.check_lease(name, base=base, staged=staged)
    lines = [f"{violation.path}: {violation.reason}" for violation in result.violations]
    passed = "The lease holds." if result.leased else "No lease applies: there is none on main."
    cli.answer(result, lines or passed, error=verdicts.of_lease(result))


@command("lease reset")
def reset_lease(cli: Invocation, name: str = NAME) -> None:
    """Save an agent's work, then reset it to the branch it lands on.

    This prints the commands that recover the saved work.
    """
    result = cli.team.reset_lease(name)
    message = f"Reset {result.agent} to {result.base[:10]}. To get back its commits, and its files:"
    cli.answer(result, message, [f"  {line}" for line in result.recover])
