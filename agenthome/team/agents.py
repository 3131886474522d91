"""The methods of `Team` for adding agents, and finding them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import agenthome
from agenthome.team import checkouts
from agenthome.team.base import Base, PathLike, as_tuple, optional_path, optional_tuple

if TYPE_CHECKING:
    from git import Repo


class AgentMethods(Base):
    def new(
        self,
        prompt: str | None = None,
        *,
        issue: int | None = None,
        name: str | None = None,
        profile: str = "developer",
        runtime: str | None = None,
        model: str | None = None,
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
        blueprint: PathLike | None = None,
        home: PathLike | None = None,
        base: str | None = None,
        branch: str | None = None,
        reuse_branch: bool = False,
        sandbox: bool = False,
        host: str | None = None,
        dry_run: bool = False,
    ) -> agenthome.Agent:
        """Add an agent, give it the prompt as its task, and start it.

        Its name comes from the prompt. If any step fails, nothing is left behind. With `issue`, the
        task is that issue on the forge, followed by any prompt, and its work closes the issue.
        """
        from agenthome.agents import add_plan
        from agenthome.project.task import TaskSpec
        from agenthome.tasks import new_agent

        paths = optional_tuple(allow)
        request = add_plan.AddRequest(
            [add_plan.spec_from_parts("unnamed", profile, runtime)],
            blueprint=optional_path(blueprint),
            home=optional_path(home),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=paths,
            sandbox=sandbox,
            host=host,
            model=model,
            retires_on_land=True,
        )
        task = TaskSpec(prompt or "", (), as_tuple(outputs), as_tuple(checks), paths)
        is_to_talk_to = prompt is None and issue is None and not (task.outputs or task.checks)
        context = self._teams().here
        if issue is not None:
            from agenthome.backlog.lists import issues

            task = issues.task_for(context, issue, task)
        return new_agent.new(
            context, request, name, None if is_to_talk_to else task, dry_run=dry_run
        )

    def suggested_settings(self) -> agenthome.Detected | None:
        """What `detect` would choose, if the project has no settings and nobody has declined."""
        from agenthome.team import detect_settings

        return detect_settings.suggest(self._teams().here)

    def decline_settings(self) -> None:
        """From now on, `suggested_settings` gives None, and `agenthome new` does not ask."""
        from agenthome.team import detect_settings

        detect_settings.decline(self._teams().here)

    def add(
        self,
        name: str,
        profile: str = "developer",
        *,
        runtime: str | None = None,
        model: str | None = None,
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
            model=model,
        )
        return add.add(self._teams().here, request, start=start, dry_run=dry_run)[0]

    def add_many(
        self,
        specs: Iterable[str],
        *,
        model: str | None = None,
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
            model=model,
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

    def refresh(
        self, names: Iterable[str] | None = None, *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Update agents, by default all, from their blueprint, the lease and the settings."""
        from agenthome.agents import refresh

        return refresh.refresh(self._teams(), optional_tuple(names), force=force, dry_run=dry_run)
