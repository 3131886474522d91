"""The commands that talk to one agent, act as it, or give it credentials."""

import os
import re
import sys

import typer

from agenthome.cli import agent_views, verdicts
from agenthome.cli.commands.define import NAME, argument, command, option
from agenthome.cli.formatting import checks_grid, display_path
from agenthome.cli.invocation import Invocation, text_or_stdin

_WORDS = argument("-- COMMAND...", "The command and its arguments.")
_KEY = argument("KEY", "The environment variable's name.")


@command("exec", json=False, allow_interspersed_args=False)
def exec_(cli: Invocation, name: str = NAME, words: list[str] = _WORDS) -> None:
    """Run a command in an agent's worktree, with the agent's environment.

    The exit status is the command's own. No shell is involved, so use `sh -c` for
    a pipe or a redirection.
    """
    prepared = cli.team.command(name, words[1:] if words[0] == "--" else words)
    cli.replace_process(prepared.argv, str(prepared.cwd), prepared.env)


@command("send")
def send(
    cli: Invocation,
    name: str = NAME,
    text: str = argument("TEXT", "The message. Give - to read it from stdin."),
) -> None:
    """Send a message to an agent.

    If the agent is busy or stopped, the message is queued until the agent can
    take it.
    """
    sent = cli.team.send(name, text_or_stdin(text, "the message"))
    file = [f"  {display_path(sent.path)}"] if sent.status == "queued" else []
    cli.answer(sent, agent_views.sent(sent), file)


@command("whoami")
def whoami(cli: Invocation) -> None:
    """Show which agent you are, from the current folder or the environment."""
    agent = cli.team.whoami()
    cli.answer({"agents": [agent]}, agent_views.identity(agent))


@command("access")
def access(
    cli: Invocation,
    name: str = NAME,
    remote: str | None = option(
        "--remote NAME",
        "The remote to test. By default, the remote that main tracks, or else origin.",
    ),
    timeout: float = option("--timeout SECONDS", "The time limit for each test.", 30),
    open_pr: bool = option(
        "--open-pr", "Also open a test pull request, then close it and delete its branch."
    ),
) -> None:
    """Test whether an agent can read from and push to a remote.

    This exits 1 if a test fails. It creates nothing on the remote, unless you add
    --open-pr.
    """
    result = cli.team.access(name, remote=remote, timeout=timeout, open_pr=open_pr)
    table = checks_grid((check.name, check.result, check.detail) for check in result.checks)
    cli.answer(result, table, error=verdicts.of_access(result))


@command("secret set")
def set_secret(cli: Invocation, name: str = NAME, key: str = _KEY) -> None:
    """Store a secret for an agent.

    The value is read from stdin, or from a hidden prompt on a terminal. The agent
    gets it as the environment variable KEY, from its next start.
    """
    cli.team.secrets(name)  # Fail on an unknown agent before asking for the value.
    if sys.stdin.isatty():
        value = typer.prompt("Value", hide_input=True, err=True)
    else:  # Exactly as it is, but for the byte-order mark and the final newline that editors add.
        value = re.sub(r"\A\ufeff|\r?\n\Z", "", os.fsdecode(sys.stdin.buffer.read(1 << 20)))
    cli.team.set_secret(name, key, value)
    message = f"Set {key} for {name}. Its processes get it from their next start."
    cli.answer({"agent": name, "key": key}, message)


@command("secret list")
def list_secrets(cli: Invocation, name: str = NAME) -> None:
    """List the names of an agent's secrets, without their values."""
    keys = cli.team.secrets(name)
    cli.answer({"agent": name, "secrets": keys}, keys)


@command("secret remove")
def remove_secret(cli: Invocation, name: str = NAME, key: str = _KEY) -> None:
    """Delete one of an agent's secrets for good."""
    cli.team.remove_secret(name, key)
    cli.answer({"agent": name, "key": key}, f"{key} is now unset for {name}.")
