"""The top-level commands that talk to an agent, or act as one."""

from typing import Annotated

import typer

from agenthome.cli import verdicts, views
from agenthome.cli.common import (
    Json,
    Name,
    open_team,
    read_stdin,
    replace_process,
)
from agenthome.cli.screen import display_path
from agenthome.config import schema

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
    lines = [views.sent(sent)]
    lines += [f"  {display_path(sent.path)}"] if sent.status == "queued" else []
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
def access(
    ctx: typer.Context,
    name: Name,
    remote: Annotated[
        str | None, typer.Option(metavar="NAME", help="The remote to test. By default, origin.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit for each test.")
    ] = 30,
    open_pr: Annotated[
        bool,
        typer.Option(
            "--open-pr", help="Also open a pull request, close it, and delete its branch."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Test what an agent can do with a remote. Only --open-pr creates anything there."""
    team, screen = open_team(ctx, as_json)
    result = team.access(name, remote=remote, timeout=timeout, open_pr=open_pr)
    refusal = verdicts.of_access(result)
    rows = [(check.name, check.result, check.detail) for check in result.checks]
    screen.verdict(result, refusal, lambda: screen.table(("CHECK", "RESULT", "DETAIL"), rows))
