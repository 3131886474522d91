"""The top-level commands about agents' work."""

from typing import Annotated

import typer

from agenthome.cli import views
from agenthome.cli.common import (
    DryRun,
    Json,
    Name,
    OptionalName,
    open_team,
    read_stdin,
    replace_process,
)
from agenthome.cli.screen import display_path
from agenthome.config import schema
from agenthome.errors import CheckError, InputError, short_list
from agenthome.util.text import count

app = typer.Typer()


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_(
    ctx: typer.Context,
    name: Name,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
) -> None:
    """Run a command in an agent's worktree, with its environment."""
    team, screen = open_team(ctx)
    command = team.command(name, words[1:] if words[0] == "--" else words)
    replace_process(screen, list(command.argv), str(command.cwd), command.env)


@app.command()
def send(
    ctx: typer.Context,
    name: Name,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The message; - reads stdin.")],
    as_json: Json = False,
) -> None:
    """Give an agent a message, or queue it until the agent can take it."""
    team, screen = open_team(ctx, as_json)
    sent = team.send(name, read_stdin("the message") if text == "-" else text)
    lines = [f"Delivered to {sent.agent}."]
    if sent.status == "queued":
        lines = [f"Queued for {sent.agent}: {sent.reason}.", f"  {display_path(sent.path)}"]
    screen.answer(sent, lambda: screen.lines(lines))


@app.command()
def whoami(ctx: typer.Context, as_json: Json = False) -> None:
    """Show which agent's home this is."""
    team, screen = open_team(ctx, as_json)
    agent = team.whoami()

    def for_people() -> None:
        branch = f" on branch {agent.branch}" if agent.branch else ""
        screen.line(f"{agent.name} ({agent.profile}){branch}")
        views.paths(screen, agent)

    screen.answer({**schema.to_json_data(agent), "agents": [agent]}, for_people)


@app.command()
def conflicts(ctx: typer.Context, as_json: Json = False) -> None:
    """Predict merge conflicts between agents, and with main."""
    team, screen = open_team(ctx, as_json)
    pairs = team.conflicts()
    lines = [f"{' and '.join(pair.between)}: {short_list(pair.paths, 20)}" for pair in pairs]
    refusal = None
    if pairs:
        hint = "Land one side, then ask the other agent to merge main and resolve the conflicts."
        refusal = CheckError("conflict", f"{count(len(pairs), 'pair')} would conflict", hint)
    screen.verdict({"conflicts": pairs}, refusal, lambda: screen.lines(lines or ["No conflicts."]))


@app.command()
def sync(
    ctx: typer.Context,
    name: OptionalName = None,
    everyone: Annotated[bool, typer.Option("--all", help="Sync every agent.")] = False,
    as_json: Json = False,
) -> None:
    """Merge main into an agent's branch. On a conflict, nothing changes."""
    team, screen = open_team(ctx, as_json)
    if (name is not None) == everyone:
        message = "a name cannot be used with --all" if everyone else "no agent was named"
        raise InputError("usage", message, "Give a name, or --all.")
    results = team.sync_all() if name is None else [team.sync(name)]
    lines = [views.synced(result) for result in results]
    data = {"synced": results, "failed": []} if everyone else results[0]
    screen.answer(data, lambda: screen.lines(lines or ["No agents."]))


@app.command()
def land(
    ctx: typer.Context,
    name: Name,
    squash: Annotated[bool, typer.Option("--squash", help="Land it as one commit.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Merge an agent's work with main, check the result, then move main. Nothing is pushed."""
    team, screen = open_team(ctx, as_json)
    result = team.land(name, squash=squash, dry_run=dry_run)
    paths = short_list(result.paths) or "no file changed"
    message = f"Landed {result.agent} on {result.branch} at {result.after[:10]}: {paths}"
    if dry_run and result.paths:
        message = f"If its checks pass, {result.agent} would change {paths}"
    elif result.before == result.after:
        message = f"{result.branch} already has all of {result.agent}'s work."
    screen.answer({**schema.to_json_data(result), "dry_run": dry_run}, lambda: screen.line(message))


@app.command()
def access(
    ctx: typer.Context,
    name: Name,
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="The remote to test. By default, origin.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit for each test.")
    ] = 30,
    as_json: Json = False,
) -> None:
    """Test what an agent can do with a remote. Nothing is created there."""
    team, screen = open_team(ctx, as_json)
    result = team.access(name, remote=remote, timeout=timeout)
    failed = [check.name for check in result.checks if check.result == "failed"]
    hint = f"For an HTTPS remote, give it a token: `agenthome secret set {name} GIT_TOKEN`."
    refusal = None if result.ok else CheckError("no_access", f"{short_list(failed)} failed", hint)
    rows = [(check.name, check.result, check.detail) for check in result.checks]
    screen.verdict(result, refusal, lambda: screen.table(("CHECK", "RESULT", "DETAIL"), rows))
