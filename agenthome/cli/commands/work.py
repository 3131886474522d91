"""The top-level commands about agents' work."""

from typing import Annotated

import typer

from agenthome.cli import views
from agenthome.cli.common import DryRun, Json, Name, begin, replace_process
from agenthome.config import schema
from agenthome.errors import CheckError, some
from agenthome.util.text import count

app = typer.Typer()


@app.command("exec", context_settings={"allow_interspersed_args": False})
def exec_(
    ctx: typer.Context,
    name: Name,
    words: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="What to run.")],
) -> None:
    """Run a command in an agent's worktree, with its environment."""
    team, screen = begin(ctx)
    command = team.command(name, words[1:] if words[0] == "--" else words)
    replace_process(screen, list(command.argv), str(command.cwd), command.env)


@app.command()
def whoami(ctx: typer.Context, as_json: Json = False) -> None:
    """Say which agent's home this is."""
    team, screen = begin(ctx, as_json)
    agent = team.whoami()

    def for_people() -> None:
        branch = f" on branch {agent.branch}" if agent.branch else ""
        screen.line(f"{agent.name} ({agent.profile}){branch}")
        views.paths(screen, agent)

    screen.answer({**schema.to_json_data(agent), "agents": [agent]}, for_people)


@app.command()
def conflicts(ctx: typer.Context, as_json: Json = False) -> None:
    """Forecast merge conflicts between agents, and with main."""
    team, screen = begin(ctx, as_json)
    found = team.conflicts()
    lines = [f"{' and '.join(conflict.between)}: {some(conflict.paths, 20)}" for conflict in found]
    hint = "Land one side, then have the other merge main and resolve."
    refusal = CheckError("conflict", f"{count(len(found), 'pair')} would conflict", hint)
    show = lines or ["No conflicts."]
    screen.verdict({"conflicts": found}, refusal if found else None, lambda: screen.lines(show))


@app.command()
def sync(ctx: typer.Context, name: Name, as_json: Json = False) -> None:
    """Merge main into an agent's branch, or change nothing."""
    team, screen = begin(ctx, as_json)
    result = team.sync(name)
    said = (
        f"Synced {result.agent} to {result.after[:10]}: {count(len(result.paths), 'path')} changed."
    )
    if result.before == result.after:
        said = f"{result.agent} is up to date."
    screen.answer(result, lambda: screen.line(said))


@app.command()
def land(
    ctx: typer.Context,
    name: Name,
    squash: Annotated[bool, typer.Option("--squash", help="Land it as one commit.")] = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Check an agent's work merged with main, then advance main. Nothing is pushed."""
    team, screen = begin(ctx, as_json)
    result = team.land(name, squash=squash, dry_run=dry_run)
    paths = some(result.paths) or "no file changed"
    said = f"Landed {result.agent} on {result.branch} at {result.after[:10]}: {paths}"
    if dry_run and result.paths:
        said = f"If its checks pass, {result.agent} would change {paths}"
    elif result.before == result.after:
        said = f"{result.branch} already has all of {result.agent}'s work."
    screen.answer({**schema.to_json_data(result), "dry_run": dry_run}, lambda: screen.line(said))


@app.command()
def access(
    ctx: typer.Context,
    name: Name,
    remote: Annotated[str | None, typer.Option(metavar="NAME", help="By default, origin.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="For each question.")] = 30,
    as_json: Json = False,
) -> None:
    """Ask, as an agent, what it can do with a remote. Nothing is created there."""
    team, screen = begin(ctx, as_json)
    result = team.access(name, remote=remote, timeout=timeout)
    failed = [check.name for check in result.checks if check.result == "failed"]
    hint = f"For an HTTPS remote, give it a token: `agenthome secret set {name} GIT_TOKEN`."
    refusal = None if result.ok else CheckError("no_access", f"{some(failed)} failed", hint)
    rows = [(check.name, check.result, check.detail) for check in result.checks]
    screen.verdict(result, refusal, lambda: screen.table(("CHECK", "RESULT", "DETAIL"), rows))
