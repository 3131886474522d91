"""The methods of `Team` for running agents, and for their credentials."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import agenthome
from agenthome.team.base import Base, PathLike, as_tuple, optional_tuple


class RunningMethods(Base):
    # Running

    def up(
        self,
        names: Iterable[str] | None = None,
        *,
        resume: bool = False,
        headless: bool = False,
        dry_run: bool = False,
    ) -> list[agenthome.Agent]:
        """Start agents, by default all, each in a tmux window.

        With `resume`, continue their conversations; the default is then the agents that were
        interrupted. With `headless`, each runs its task with no terminal interface, and exits.
        """
        from agenthome.agents import up
        from agenthome.sessions.runtimes.base import LaunchMode

        mode = LaunchMode(headless=headless, resume=resume)
        return up.up(self._teams(), optional_tuple(names), mode, dry_run=dry_run)

    def down(self, names: Iterable[str] | None = None) -> list[agenthome.Agent]:
        """Stop agents, by default all but the caller. Their files stay."""
        from agenthome.agents import down

        return down.down(self._teams(), optional_tuple(names))

    def logs(self, name: str) -> str:
        """What the agent's window shows, or last showed."""
        from agenthome.agents import logs

        return logs.read(self._teams().of(name), name)

    def follow_logs(self, name: str) -> Iterator[str]:
        """The lines in the agent's window, then each new one, until the agent stops."""
        from agenthome.agents import logs

        return logs.follow(self._teams().of(name), name)

    def send(self, name: str, text: str) -> agenthome.Sent:
        """Give an agent a message, or queue it until the agent can take it. This ends a block."""
        from agenthome.agents import send

        return send.send(self._teams().of(name), name, text)

    def attach_command(self, name: str) -> list[str]:
        """The tmux command line that shows a running agent."""
        from agenthome.team import visit

        return visit.attach_command(self._teams().of(name).agent(name))

    def open_command(self, name: str, *, shell: bool = False) -> agenthome.Command:
        """Prepare to run your editor, or your shell, in the agent's worktree and as yourself.

        Pass the result's `argv`, `cwd` and `env` to `subprocess`.
        """
        from agenthome.team import visit

        return visit.open_command(self._teams().of(name).agent(name), shell=shell)

    def attribute_all_commits(self, name: str) -> None:
        """Make the agent the author of every commit in its worktree, whoever runs git there.

        This is for a runtime that runs with your environment, as `claude --worktree` does.
        """
        from agenthome.team import visit

        visit.attribute_all_commits(self._teams().of(name).agent(name))

    def command(self, name: str, argv: Iterable[PathLike]) -> agenthome.Command:
        """Prepare to run `argv` as the agent.

        Pass the result's `argv`, `cwd` and `env` to `subprocess`.
        """
        from agenthome.team import exec_command

        return exec_command.prepare(self._teams().of(name), name, as_tuple(argv))

    # Credentials

    def set_secret(self, name: str, key: str, value: str) -> None:
        """Store a secret, which the agent's processes get as the variable `key`."""
        from agenthome.team import edit_secrets

        edit_secrets.put(self._teams().of(name), name, key, value)

    def secrets(self, name: str) -> list[str]:
        """The names of an agent's secrets."""
        from agenthome.project.store import secrets

        return list(secrets.values(self._teams().of(name).agent(name).home))

    def remove_secret(self, name: str, key: str) -> None:
        """Destroy a secret, along with its earlier values."""
        from agenthome.team import edit_secrets

        edit_secrets.remove(self._teams().of(name), name, key)

    def access(
        self, name: str, *, remote: str | None = None, timeout: float = 30, open_pr: bool = False
    ) -> agenthome.Access:
        """Test what the agent can do with a remote. Only `open_pr` creates anything there."""
        from agenthome.team import access

        return access.check(self._teams().of(name), name, remote, timeout, open_pr=open_pr)
