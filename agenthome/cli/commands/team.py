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
    from agenthome.results.agents import AgentSummary

app = group("Add, list, start, stop and retire agents.")

Start = Annotated[bool, typer.Option("--start", help="Also start the agents, as `team up` does.")]
Host = Annotated[
    str | None,
    typer.Option(
        "--host",
        metavar="HOST",
        help="Work on this host from the settings. `local` means this machine.",
    ),
]
Repo = Annotated[
    list[str] | None,
    typer.Option(
        metavar="DIR",
        help="Make the worktrees from this repo. If you repeat the option, the last one is "
        "used, with a warning.",
    ),
]


def _report(
    screen: Screen, agents: "list[AgentSummary]", dry_run: bool, show: Callable[[], None]
) -> None:
    data = {"agents": agents, "dry_run": dry_run}
    screen.answer(data, (lambda: views.plans(screen, agents)) if dry_run and agents else show)


@app.command()
def add(
    ctx: typer.Context,
    specs: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC...",
            help="Each agent, as `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`: for example ana, "
            "cora@coordinator or bo@team/reviewer=codex. The default profile is "
            "developer.",
        ),
    ],
    blueprint: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|DIR",
            help="The blueprint to take profiles from. By default, the one called `team`.",
        ),
    ] = None,
    repo: Repo = None,
    home: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="Use this folder as the home. It must be new or empty. For one agent only.",
        ),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="REF",
            help="Start the branch at REF, instead of at the tip of your local main branch.",
        ),
    ] = None,
    branch: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The branch's name. By default, the `branch_prefix` setting followed by the "
            "agent's name. For one agent only.",
        ),
    ] = None,
    reuse_branch: Annotated[
        bool,
        typer.Option(
            "--reuse-branch",
            help="Continue the branch if it exists, locally or as last fetched from the "
            "remote. Without this, an existing local branch is refused.",
        ),
    ] = False,
    allow: Allow = None,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Always run the agents in the bubblewrap sandbox.")
    ] = False,
    host: Host = None,
    start: Start = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Add agents, and give each a home, a worktree and a branch.

    If an earlier add was interrupted, this finishes it. Adding an agent that
    already exists does nothing, but is refused if you ask for a different profile
    or option.
    """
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
        str, typer.Argument(metavar="[BLUEPRINT]", help="The blueprint's name or folder.")
    ] = "team",
    repo: Repo = None,
    start: Start = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Add every agent in a blueprint's roster.

    The built-in roster is a coordinator, two developers and a reviewer.
    """
    team, screen = open_team(ctx, as_json, repo)
    agents = team.create(blueprint, start=start, dry_run=dry_run)
    _report(screen, agents, dry_run, lambda: views.added(screen, agents, "Ready:"))


@app.command("list")
def list_(
    ctx: typer.Context,
    retired: Annotated[
        bool,
        typer.Option("--retired", help="Instead, list the retired agents that can be restored."),
    ] = False,
    as_json: Json = False,
) -> None:
    """List the agents, with each one's activity, task and changes.

    An agent that needs a person is marked with "!".
    """
    team, screen = open_team(ctx, as_json)
    agents = team.agents(retired=retired)
    show = views.restorable if retired else roster.show
    screen.answer({"agents": agents}, lambda: show(screen, agents))


@app.command()
def path(
    ctx: typer.Context,
    name: Name,
    home: Annotated[
        bool, typer.Option("--home", help="Print the path of the home instead.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print the path of an agent's worktree.

    If the agent has no worktree, this prints the path of its home.
    """
    team, screen = open_team(ctx, as_json)
    folder = team.path(name, home=home)
    screen.answer({"path": folder}, lambda: screen.path(folder))


@app.command()
def retire(
    ctx: typer.Context,
    names: Names = None,
    everyone: Annotated[
        bool,
        typer.Option("--all", help="Retire every agent, except the one that runs the command."),
    ] = False,
    merged: Annotated[
        bool,
        typer.Option(
            "--merged",
            help="Retire the agents whose work is on main, and that have nothing else in progress.",
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Retire an agent even if it is busy or broken, has uncommitted changes, or a "
            "hook fails. Its work is still saved.",
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Save agents' work in an archive, then remove the agents.

    Give names, --all or --merged. An agent's branch is deleted only if main has
    its work. `agenthome team restore` brings a retired agent back.
    """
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
    name: Annotated[str, typer.Argument(metavar="NAME", help="The retired agent's name.")],
    host: Host = None,
    as_json: Json = False,
) -> None:
    """Bring back the agent that last retired under this name.

    The agent gets its files and commits back, but not its secrets. It returns to
    the machine that it was on, unless --host names another.
    """
    team, screen = open_team(ctx, as_json)
    agents = [team.restore(name, host=host)]
    screen.answer({"agents": agents}, lambda: views.added(screen, agents, "Restored:"))


@app.command()
def refresh(
    ctx: typer.Context,
    names: Names = None,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="Also replace managed files, such as AGENTS.md, that were edited by hand. The "
            "edited files move to scratch/ in the home.",
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Update agents from their blueprint, the lease and the settings.

    With no names, this updates every agent.
    """
    team, screen = open_team(ctx, as_json)
    agents = team.refresh(names or None, force=force, dry_run=dry_run)
    show = partial(views.changes, screen, agents, "Refreshed", "Up to date:")
    _report(screen, agents, dry_run, show)


@app.command()
def up(
    ctx: typer.Context,
    names: Names = None,
    attach: Annotated[
        bool,
        typer.Option(
            "--attach", help="Also attach to the first agent's tmux window. Needs a terminal."
        ),
    ] = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume",
            help="Continue each agent's last conversation. With no names, start only the "
            "agents that were interrupted, as by a reboot.",
        ),
    ] = False,
    headless: Annotated[
        bool,
        typer.Option(
            "--headless",
            help="Run each agent with no terminal interface, until its turn ends. With no "
            "names, start only the agents that have a task or a message.",
        ),
    ] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Start agents, each in its own tmux window.

    With no names, this starts every agent. An agent that is already running is
    left alone.
    """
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
    """Stop agents. Their files stay.

    With no names, this stops every agent except the one that runs the command.
    """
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
    """Print what an agent's tmux window shows, or last showed."""
    team, screen = open_team(ctx, as_json)
    text = team.logs(name)
    if not text:
        screen.print_stderr(f"note: {name} has printed nothing, or has not been started")
    if follow:
        screen.stream(({"output": line} for line in team.follow_logs(name)), itemgetter("output"))
        return
    screen.answer({"output": text}, lambda: screen.lines(text.splitlines()))
