"""The methods of `Team` for adding, running and retiring agents."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import agenthome
from agenthome.team import checkouts
from agenthome.team.base import Base, PathLike, as_tuple, optional_path, optional_tuple

if TYPE_CHECKING:
    from git import Repo


class AgentMethods(Base):
    # Agents

    def add(
        self,
        name: str,
        profile: str = "developer",
        *,
        runtime: str | None = None,
        blueprint: PathLike | None = None,
        home: PathLike | None = None,
        base: str | None = None,
        branch: str | None = None,
        reuse_branch: bool = False,
        allow: Iterable[PathLike] | None = None,
        sandbox: bool = False,
        host: str | None = None,
        start: bool = False,
        dry_run: bool = False,
    ) -> agenthome.Agent:
        """Add one agent, or finish an interrupted add. An existing agent is left as it is."""
        from agenthome.agents import add, add_plan

        request = add_plan.AddRequest(
            [add_plan.spec_from_parts(name, profile, runtime)],
            blueprint=optional_path(blueprint),
            home=optional_path(home),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=optional_tuple(allow),
            sandbox=sandbox,
            host=host,
        )
        return add.add(self._teams().here, request, start=start, dry_run=dry_run)[0]

    def add_many(
        self,
        specs: Iterable[str],
        *,
        blueprint: PathLike | None = None,
        home: PathLike | None = None,
        base: str | None = None,
        branch: str | None = None,
        reuse_branch: bool = False,
        allow: Iterable[PathLike] | None = None,
        sandbox: bool = False,
        host: str | None = None,
        start: bool = False,
        dry_run: bool = False,
    ) -> list[agenthome.Agent]:
        """Check every `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`, then add the agents in parallel."""
        from agenthome.agents import add, add_plan

        request = add_plan.AddRequest(
            [add_plan.parse_spec(text) for text in as_tuple(specs)],
            blueprint=optional_path(blueprint),
            home=optional_path(home),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=optional_tuple(allow),
            sandbox=sandbox,
            host=host,
        )
        return add.add(self._teams().here, request, start=start, dry_run=dry_run)

    def create(
        self, blueprint: PathLike = "team", *, start: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Add every agent in a blueprint's roster."""
        from agenthome.agents import add

        context = self._teams().here
        return add.add_roster(context, os.fspath(blueprint), start=start, dry_run=dry_run)

    def agents(self, *, retired: bool = False) -> list[agenthome.Agent]:
        """The live agents or, with `retired`, those that can be restored."""
        if retired:
            from agenthome.agents import summary

            return summary.list_retired(self._teams())
        from agenthome.team import listing

        return listing.list_live(self._teams())

    def path(self, name: str, *, home: bool = False) -> Path:
        """An agent's worktree. With `home`, or if it has no worktree, its home."""
        agent = self._teams().of(name).agent(name)
        return agent.home if home else checkouts.working_folder(agent)

    def repo(self, name: str | None = None) -> Repo:
        """GitPython's `Repo` for an agent's worktree or, with no name, for the main checkout."""
        if name is None:
            return checkouts.main_repo(self._teams().only)
        return checkouts.agent_repo(self._teams().of(name).agent(name))

    def whoami(self) -> agenthome.Agent:
        """The calling agent, from the home that the team was opened in or from the environment."""
        from agenthome.agents import summary

        return summary.whoami(self._teams().here)

    def retire(self, name: str, *, force: bool = False, dry_run: bool = False) -> agenthome.Agent:
        """Save everything that the agent has, then remove it."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), [name], force=force, dry_run=dry_run)[0]

    def retire_many(
        self, names: Iterable[str], *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire these agents. If any of them cannot be retired, none is."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), as_tuple(names), force=force, dry_run=dry_run)

    def retire_all(
        self, *, merged: bool = False, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire everyone or, with `merged`, the idle agents whose work is on main."""
        from agenthome.agents import retire

        return retire.retire(self._teams(), None, merged=merged, force=force, dry_run=dry_run)

    def restore(self, name: str, *, host: str | None = None) -> agenthome.Agent:
        """Bring back the agent that last retired under this name, with its files and commits.

        It goes back to where it was, unless `host` names another host, or "local".
        """
        from agenthome.agents import restore

        return restore.restore(self._teams().of(name, to_restore=True), name, host)

    def refresh(
        self, names: Iterable[str] | None = None, *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Update agents, by default all, from their blueprint, the lease and the settings."""
        from agenthome.agents import refresh

        return refresh.refresh(self._teams(), optional_tuple(names), force=force, dry_run=dry_run)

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
        from agenthome.team import exec_command

        return exec_command.attach_command(self._teams().of(name).agent(name))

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
