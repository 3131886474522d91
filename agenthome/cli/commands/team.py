"""`agenthome team …`"""

import os
import sys
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import TYPE_CHECKING, Annotated

import typer

from agenthome.cli import roster, views
from agenthome.cli.common import (
    Allow,
    DryRun,
    Json,
    Name,
    Names,
    attach_environment,
    group,
    open_team,
    replace_process,
)
from agenthome.cli.screen import Screen
from agenthome.errors import InputError

if TYPE_CHECKING:
    from agenthome.results.agents import Agent

app = group("Add, list, start, stop and retire agents.")

Start = Annotated[bool, typer.Option("--start", help="Then start the agents in tmux.")]
Host = Annotated[
    str | None,
    typer.Option("--host", metavar="HOST", help="The host to work on; local is this machine."),
]
Repo = Annotated[
    list[str] | None, typer.Option(metavar="DIR", help="Create the worktrees from this repo.")
]


def _report(screen: Screen, agents: "list[Agent]", dry_run: bool, show: Callable[[], None]) -> None:
    data = {"agents": agents, "dry_run": dry_run}
    screen.answer(data, (lambda: views.plans(screen, agents)) if dry_run and agents else show)


@app.command()
def add(
    ctx: typer.Context,
    specs: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC...",
            help="The agents, such as ana, cora@coordinator or bo@team/reviewer=codex.",
        ),
    ],
    blueprint: Annotated[
        str | None, typer.Option(metavar="NAME|DIR", help="The blueprint to take profiles from.")
    ] = None,
    repo: Repo = None,
    home: Annotated[str | None, typer.Option(metavar="DIR", help="Put the home here.")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Start the branch at REF instead of main.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The name for the agent's branch.")
    ] = None,
    reuse_branch: Annotated[
        bool, typer.Option("--reuse-branch", help="Use the branch if it already exists.")
    ] = False,
    allow: Allow = None,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Run the agents in a bubblewrap sandbox.")
    ] = False,
    host: Host = None,
    start: Start = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Give each agent a home, a worktree and a branch."""
    team, screen = open_team(ctx, as_json, repo)
    agents = team.add_many(
        specs,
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
    _report(screen, agents, dry_run, lambda: views.added(screen, agents, "Ready:"))


@app.command()
def create(
    ctx: typer.Context,
    blueprint: Annotated[
        str, typer.Argument(metavar="[BLUEPRINT]", help="A name or a folder.")
    ] = "team",
    repo: Repo = None,
    start: Start = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Add every agent in a blueprint's roster."""
    team, screen = open_team(ctx, as_json, repo)
    agents = team.create(blueprint, start=start, dry_run=dry_run)
    _report(screen, agents, dry_run, lambda: views.added(screen, agents, "Ready:"))


@app.command("list")
def list_(
    ctx: typer.Context,
    retired: Annotated[
        bool, typer.Option("--retired", help="List retired agents that can be restored.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what each agent is doing, its task and its changes, and who needs a person."""
    team, screen = open_team(ctx, as_json)
    agents = team.agents(retired=retired)
    show = views.restorable if retired else roster.show
    screen.answer({"agents": agents}, lambda: show(screen, agents))


@app.command()
def path(
    ctx: typer.Context,
    name: Name,
    home: Annotated[bool, typer.Option("--home", help="Print the home instead.")] = False,
    as_json: Json = False,
) -> None:
    """Print the path of an agent's worktree."""
    team, screen = open_team(ctx, as_json)
    folder = team.path(name, home=home)
    screen.answer({"path": folder}, lambda: screen.path(folder))


@app.command()
def retire(
    ctx: typer.Context,
    names: Names = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Retire every agent but the caller.")
    ] = False,
    merged: Annotated[
        bool, typer.Option("--merged", help="Retire idle agents whose work is on main.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Retire even if busy, dirty or broken, or a hook fails. Work is saved."
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Save the agents' work, then remove the agents."""
    team, screen = open_team(ctx, as_json)
    if bool(names) == (everyone or merged):
        message = "names cannot be used with --all or --merged" if names else "no agent was named"
        raise InputError("usage", message, "Give names, or --all, or --merged.")
    if names:
        agents = team.retire_many(names, force=force, dry_run=dry_run)
    else:
        agents = team.retire_all(merged=merged, force=force, dry_run=dry_run)
    _report(screen, agents, dry_run, lambda: views.retired(screen, agents))


@app.command()
def restore(
    ctx: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The retired agent.")],
    host: Host = None,
    as_json: Json = False,
) -> None:
    """Bring a retired agent back as it was."""
    team, screen = open_team(ctx, as_json)
    agents = [team.restore(name, host=host)]
    screen.answer({"agents": agents}, lambda: views.added(screen, agents, "Restored:"))


@app.command()
def refresh(
    ctx: typer.Context,
    names: Names = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Overwrite files that were edited by hand, keeping a copy."),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Update agents, by default all, from their blueprint and the settings."""
    team, screen = open_team(ctx, as_json)
    agents = team.refresh(names or None, force=force, dry_run=dry_run)
    show = partial(views.changes, screen, agents, "Refreshed", "Up to date:")
    _report(screen, agents, dry_run, show)


@app.command()
def up(
    ctx: typer.Context,
    names: Names = None,
    attach: Annotated[
        bool, typer.Option("--attach", help="Then attach to the first agent's tmux window.")
    ] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Continue each conversation. With no names, start those that were interrupted.",
        ),
    ] = False,
    headless: Annotated[
        bool,
        typer.Option("--headless", help="Run each task with no terminal interface, then exit."),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Start agents, by default all, each in a tmux window."""
    team, screen = open_team(ctx, as_json)
    if attach and not sys.stdin.isatty():
        raise InputError("usage", "--attach needs a terminal", "Run the command without --attach.")
    agents = team.up(names or None, resume=resume, headless=headless, dry_run=dry_run)
    show = partial(views.started, screen, agents)
    _report(screen, agents, dry_run, show)
    running = [agent.name for agent in agents if agent.running]
    if attach and running and not dry_run:
        argv = team.attach_command(running[0])
        replace_process(screen, argv, os.sep, attach_environment(argv))


@app.command()
def down(ctx: typer.Context, names: Names = None, as_json: Json = False) -> None:
    """Stop agents, by default all but the one that runs this. Their files stay."""
    team, screen = open_team(ctx, as_json)
    agents = team.down(names or None)
    show = partial(views.changes, screen, agents, "Stopped", "Not running:")
    screen.answer({"agents": agents}, show)


@app.command()
def logs(
    ctx: typer.Context,
    name: Name,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep printing new lines, until the agent stops.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print what an agent's window shows, or last showed."""
    team, screen = open_team(ctx, as_json)
    text = team.logs(name)
    if not text:
        screen.print_stderr(f"note: {name} has printed nothing, or has not been started")
    if follow:
        screen.stream(({"output": line} for line in team.follow_logs(name)), itemgetter("output"))
        return
    screen.answer({"output": text}, lambda: screen.lines(text.splitlines()))
