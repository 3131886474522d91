"""`agenthome team …`"""

import os
import sys
from collections.abc import Callable
from operator import itemgetter

import agenthome
from agenthome.cli import agent_views
from agenthome.cli.commands import options
from agenthome.cli.commands.define import (
    ALLOW,
    DRY_RUN,
    NAME,
    OPTIONAL_NAMES,
    argument,
    command,
    option,
)
from agenthome.cli.formatting import Output
from agenthome.cli.invocation import Invocation, attach_environment
from agenthome.errors import InputError

_SPECS = argument(
    "SPEC...",
    "Each agent, as `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`: for example ana, cora@coordinator or "
    "bo@team/reviewer=codex. The default profile is developer.",
)
_START = option("--start", "Also start the agents, as `team up` does.")


def answer_for_each(
    cli: Invocation,
    agents: "list[agenthome.Agent]",
    view: "Callable[[agenthome.Agent], Output]",
    if_none: str = "No agents.",
) -> None:
    """Say what was done to each agent or, in a dry run, what would be."""
    if cli.params.get("dry_run"):
        view = agent_views.planned
    cli.answer({"agents": agents}, map(view, agents) if agents else if_none)


@command("team add")
def add(
    cli: Invocation,
    specs: list[str] = _SPECS,
    model: str | None = options.MODEL,
    blueprint: str | None = options.BLUEPRINT,
    repo: list[str] | None = options.REPO,
    home: str | None = options.HOME,
    base: str | None = options.BASE,
    branch: str | None = options.BRANCH,
    reuse_branch: bool = options.REUSE_BRANCH,
    allow: list[str] | None = ALLOW,
    sandbox: bool = options.SANDBOX,
    host: str | None = options.HOST,
    start: bool = _START,
    dry_run: bool = DRY_RUN,
) -> None:
    """Add agents, and give each a home, a worktree and a branch.

    If an earlier add was interrupted, this finishes it. Adding an agent that
    already exists does nothing, but is refused if you ask for a different profile
    or option.
    """
    agents = cli.team_of(repo).add_many(
        specs,
        model=model,
        blueprint=blueprint,
        home=home,
        base=base,
        branch=branch,
        reuse_branch=reuse_branch,
        allow=allow,
        sandbox=sandbox,
        host=host,
        start=start,
        dry_run=dry_run,
    )
    answer_for_each(cli, agents, agent_views.added)


@command("team create")
def create(
    cli: Invocation,
    blueprint: str = argument("[BLUEPRINT]", "The blueprint's name or folder.", "team"),
    repo: list[str] | None = options.REPO,
    start: bool = _START,
    dry_run: bool = DRY_RUN,
) -> None:
    """Add every agent in a blueprint's roster.

    The built-in roster is a coordinator, two developers and a reviewer.
    """
    agents = cli.team_of(repo).create(blueprint, start=start, dry_run=dry_run)
    answer_for_each(cli, agents, agent_views.added)


@command("team path")
def path(
    cli: Invocation,
    name: str = NAME,
    home: bool = option("--home", "Print the path of the home instead."),
) -> None:
    """Print the path of an agent's worktree.

    If the agent has no worktree, this prints the path of its home.
    """
    folder = cli.team.path(name, home=home)
    cli.answer({"path": folder}, folder)


@command("team refresh")
def refresh(
    cli: Invocation,
    names: list[str] | None = OPTIONAL_NAMES,
    force: bool = option(
        "--force",
        "Also replace managed files, such as AGENTS.md, that were edited by hand. The edited files "
        "move to scratch/ in the home.",
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """Update agents from their blueprint, the lease and the settings.

    With no names, this updates every agent.
    """
    agents = cli.team.refresh(names, force=force, dry_run=dry_run)
    answer_for_each(cli, agents, agent_views.refreshed)


@command("team up")
def up(
    cli: Invocation,
    names: list[str] | None = OPTIONAL_NAMES,
    attach: bool = option(
        "--attach", "Also attach to the first agent's tmux window. Needs a terminal."
    ),
    resume: bool = option(
        "--resume",
        "Continue each agent's last conversation. With no names, start only the agents that were "
        "interrupted, as by a reboot.",
    ),
    headless: bool = option(
        "--headless",
        "Run each agent with no terminal interface, until its turn ends. With no names, start only "
        "the agents that have a task or a message.",
    ),
    dry_run: bool = DRY_RUN,
) -> None:
    """Start agents, each in its own tmux window.

    With no names, this starts every agent. An agent that is already running is
    left alone.
    """
    if attach and not sys.stdin.isatty():
        raise InputError("usage", "--attach needs a terminal", "Run the command without --attach.")
    agents = cli.team.up(names, resume=resume, headless=headless, dry_run=dry_run)
    answer_for_each(cli, agents, agent_views.started, "No agent to start.")
    running = [agent.name for agent in agents if agent.running]
    if attach and running and not dry_run:
        argv = cli.team.attach_command(running[0])
        cli.replace_process(argv, os.sep, attach_environment(argv))


@command("team down")
def down(cli: Invocation, names: list[str] | None = OPTIONAL_NAMES) -> None:
    """Stop agents. Their files stay.

    With no names, this stops every agent except the one that runs the command.
    """
    answer_for_each(cli, cli.team.down(names), agent_views.stopped)


@command("team logs")
def logs(
    cli: Invocation,
    name: str = NAME,
    follow: bool = option("--follow", "Keep printing new lines, until the agent stops."),
) -> None:
    """Print what an agent's tmux window shows, or last showed."""
    text = cli.team.logs(name)
    if not text:
        cli.printer.remark(f"note: {name} has printed nothing, or has not been started")
    if follow:
        lines = ({"output": line} for line in cli.team.follow_logs(name))
        cli.printer.stream(lines, itemgetter("output"))
    else:
        cli.answer({"output": text}, text.splitlines())
