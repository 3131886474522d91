"""The top-level commands that talk to an agent, or act as one."""

from typing import Annotated

import typer

from agenthome.cli import verdicts, views
from agenthome.cli.common import Json, Name, open_team, read_stdin, replace_process
from agenthome.cli.screen import display_path
from agenthome.project.config import schema

app = typer.Typer()


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_(
    ctx: typer.Context,
    name: Name,
    words: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="The command and its arguments.")
    ],
) -> None:
    """Run a command in an agent's worktree, with the agent's environment.

    The exit status is the command's own. No shell is involved, so use `sh -c` for
    a pipe or a redirection.
    """
    team, screen = open_team(ctx)
    command = team.command(name, words[1:] if words[0] == "--" else words)
    replace_process(screen, list(command.argv), str(command.cwd), command.env)


@app.command()
def send(
    ctx: typer.Context,
    name: Name,
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="The message. Give - to read it from stdin.")
    ],
    as_json: Json = False,
) -> None:
    """Send a message to an agent.

    If the agent is busy or stopped, the message is queued until the agent can
    take it.
    """
    team, screen = open_team(ctx, as_json)
    sent = team.send(name, read_stdin("the message") if text == "-" else text)
    lines = [views.sent(sent)]
    lines += [f"  {display_path(sent.path)}"] if sent.status == "queued" else []
    screen.answer(sent, lambda: screen.lines(lines))


@app.command()
def whoami(ctx: typer.Context, as_json: Json = False) -> None:
    """Show which agent you are, from the current folder or the environment."""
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
        str | None,
        typer.Option(
            metavar="NAME",
            help="The remote to test. By default, the remote that main tracks, or else origin.",
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit for each test.")
    ] = 30,
    open_pr: Annotated[
        bool,
        typer.Option(
            "--open-pr", help="Also open a test pull request, then close it and delete its branch."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Test whether an agent can read from and push to a remote.

    This exits 1 if a test fails. It creates nothing on the remote, unless you add
    --open-pr.
    """
    team, screen = open_team(ctx, as_json)
    result = team.access(name, remote=remote, timeout=timeout, open_pr=open_pr)
    refusal = verdicts.of_access(result)
    rows = [(check.name, check.result, check.detail) for check in result.checks]
    screen.verdict(result, refusal, lambda: screen.table(("CHECK", "RESULT", "DETAIL"), rows))
