"""`attach` and `open`: the commands that take a person to an agent's window or worktree."""

import os
import shutil
from pathlib import Path

from agenthome.agents.workspace import health, worktree
from agenthome.errors import InputError, RefusedError
from agenthome.guard import generated_files, install, worker_variables
from agenthome.project.agent import Agent
from agenthome.project.site import at_site
from agenthome.results.agents import Command
from agenthome.util import editor, files


def attach_command(agent: Agent) -> list[str]:
    from agenthome.agents import up

    program, *arguments = up.attach_command(agent)
    if agent.host is None:
        return [program, *arguments]
    from agenthome.hosts import lookup

    # With -u, tmux draws in UTF-8 whatever the host's locale is.
    return lookup.machine_of(agent).shell('exec "$@"', program, "-u", *arguments, terminal=True)


def open_command(agent: Agent, *, shell: bool) -> Command:
    if agent.context.caller.has_agent_env:
        message = "`open` is for a person, and this shell has an agent's environment"
        raise RefusedError("not_allowed", message, "Run it from a shell of your own.")
    if agent.host:
        return _open_on_host(agent, shell=shell)
    folder = _prepare_folder(agent)
    argv = (_shell(),) if shell else (*_editor(agent), str(folder))
    return Command(argv, folder, worker_variables.for_person(agent, os.environ))


@at_site
def attribute_all_commits(agent: Agent) -> None:
    agent.require_worktree()
    files.write(generated_files.all_commits_mark(agent), "")
    worktree.install_guard(agent)


def _open_on_host(agent: Agent, *, shell: bool) -> Command:
    from agenthome.hosts import lookup

    if not shell:
        message = f"{agent.name}'s worktree is{agent.on_host}, out of your editor's reach"
        hint = f"Run `agenthome open {agent.name} --shell`, or `agenthome diff {agent.name}`."
        raise InputError("on_host", message, hint)
    # An account for services often has `nologin` as its shell.
    script = 'cd "$1" || exit; "$SHELL" -c : >/dev/null 2>&1 && exec "$SHELL"; exec sh'
    folder, terminal = str(_prepare_folder(agent)), os.isatty(0) and os.isatty(1)
    words = lookup.machine_of(agent).shell(script, folder, terminal=terminal)
    return Command(tuple(words), agent.context.root, dict(os.environ))


@at_site
def _prepare_folder(agent: Agent) -> Path:
    """An agent whose `setup` failed can be opened too, since that is how to find out why."""
    health.refuse_if_any(health.serious_problems(health.disk_problems(agent)))
    if not agent.has_worktree:
        return agent.home
    if install.is_from_another_release(agent):  # That one may give a person the agent's name.
        worktree.install_guard(agent)
    return agent.worktree


def _shell() -> str:
    name = os.environ.get("SHELL") or "sh"
    if found := shutil.which(name):
        return os.path.abspath(found)
    raise InputError("no_shell", f"your shell, {name}, was not found", "Correct $SHELL.")


def _editor(agent: Agent) -> tuple[str, ...]:
    git_config = agent.context.git_config if agent.context.has_repo else {}
    return editor.command(git_config, f"run `agenthome open {agent.name} --shell`")
