"""`Team`: the library's public methods. Each one delegates to the package that does the work."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from pathlib import Path
from typing import Concatenate, Literal, ParamSpec, TypeVar, overload

import agenthome
from agenthome import (
    archive,
    backlog,
    credentials,
    landing,
    lifecycle,
    project,
    pull_requests,
    runner,
    sessions,
    state,
    tasks,
    workspace,
)
from agenthome import blueprint as blueprint_package
from agenthome.errors import AgenthomeError, disk_errors
from agenthome.progress import Progress
from agenthome.state.locate import Place
from agenthome.state.reachable_teams import Teams

P = ParamSpec("P")
R = TypeVar("R")
PathLike = str | os.PathLike[str]


def _public(method: Callable[Concatenate[Team, P], R]) -> Callable[Concatenate[Team, P], R]:
    """Turn disk errors into `AgenthomeError`s, and mask any secrets in an error's text."""

    @wraps(method)
    def wrapper(team: Team, /, *args: P.args, **kwargs: P.kwargs) -> R:
        try:
            with disk_errors():
                return method(team, *args, **kwargs)
        except AgenthomeError as error:
            team._teams().mask_secrets_in(error)
            raise

    return wrapper


def _list(items: Iterable[PathLike]) -> list[str]:
    """A single string counts as one item, not as a sequence of characters."""
    return [os.fspath(item) for item in ([items] if isinstance(items, str) else items)]


def _optional_list(items: Iterable[PathLike] | None) -> list[str] | None:
    return None if items is None else _list(items)


def _optional_path(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


class Team:
    """The agents of one repo. It keeps no state of its own, so threads can share it."""

    def __init__(self, where: Place, progress: Progress | None) -> None:
        """Use `Team.open`."""
        self._place, self._progress = where, progress

    @classmethod
    def open(
        cls, path: PathLike = ".", *, repo: PathLike | None = None, progress: Progress | None = None
    ) -> Team:
        """Open the team that a command run in `path` would find.

        With `repo`, open that repo's team instead, as `--repo` does.
        """
        with disk_errors():
            return cls(state.locate.open_at(path, repo), progress)

    def _teams(self) -> Teams:
        """Each call gets a new `Teams`, so that it reads the current settings."""
        return Teams(self._place, self._progress)

    # Agents

    @_public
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
        start: bool = False,
        dry_run: bool = False,
    ) -> agenthome.Agent:
        """Add one agent, or finish an interrupted add. An existing agent is left as it is."""
        request = lifecycle.add_plan.Request(
            [lifecycle.spec.from_parts(name, profile, runtime)],
            blueprint=_optional_path(blueprint),
            home=_optional_path(home),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=_optional_list(allow),
            sandbox=sandbox,
        )
        return lifecycle.add.add(self._teams().here, request, start=start, dry_run=dry_run)[0]

    @_public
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
        start: bool = False,
        dry_run: bool = False,
    ) -> list[agenthome.Agent]:
        """Check every `NAME[@[BLUEPRINT/]PROFILE][=RUNTIME]`, then add the agents in parallel."""
        request = lifecycle.add_plan.Request(
            [lifecycle.spec.parse(text) for text in _list(specs)],
            blueprint=_optional_path(blueprint),
            home=_optional_path(home),
            base=base,
            branch=branch,
            reuse_branch=reuse_branch,
            allow=_optional_list(allow),
            sandbox=sandbox,
        )
        return lifecycle.add.add(self._teams().here, request, start=start, dry_run=dry_run)

    @_public
    def create(
        self, blueprint: PathLike = "team", *, start: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Add every agent in a blueprint's roster."""
        return lifecycle.add.add_roster(
            self._teams().here, os.fspath(blueprint), start=start, dry_run=dry_run
        )

    @_public
    def agents(self, *, retired: bool = False) -> list[agenthome.Agent]:
        """The live agents or, with `retired`, those that can be restored."""
        if retired:
            return lifecycle.list_retired.list_retired(self._teams())
        return lifecycle.list_agents.list_live(self._teams())

    @_public
    def path(self, name: str, *, home: bool = False) -> Path:
        """An agent's worktree. With `home`, or if it has no worktree, its home."""
        return state.agents.folder_of(self._teams().of(name).store, name, home=home)

    @_public
    def whoami(self) -> agenthome.Agent:
        """The calling agent, from the home that the team was opened in or from the environment."""
        return sessions.agent_summary.whoami(self._teams().here)

    def retire(self, name: str, *, force: bool = False, dry_run: bool = False) -> agenthome.Agent:
        """Save everything that the agent has, then remove it."""
        return self.retire_many([name], force=force, dry_run=dry_run)[0]

    @_public
    def retire_many(
        self, names: Iterable[str], *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire these agents. If any of them cannot be retired, none is."""
        return lifecycle.retire.retire(self._teams(), _list(names), force=force, dry_run=dry_run)

    @_public
    def retire_all(
        self, *, merged: bool = False, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Retire everyone or, with `merged`, the idle agents whose work is on main."""
        return lifecycle.retire.retire(
            self._teams(), None, merged=merged, force=force, dry_run=dry_run
        )

    @_public
    def restore(self, name: str) -> agenthome.Agent:
        """Bring back the agent that last retired under this name, with its files and commits."""
        return lifecycle.restore.restore(self._teams().of(name), name)

    @_public
    def refresh(
        self, names: Iterable[str] | None = None, *, force: bool = False, dry_run: bool = False
    ) -> list[agenthome.Agent]:
        """Update agents, by default all, from their blueprint, the lease and the settings."""
        return lifecycle.refresh.refresh(
            self._teams(), _optional_list(names), force=force, dry_run=dry_run
        )

    # Running

    @_public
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
        mode = sessions.launch.Mode(headless=headless, resume=resume)
        return sessions.up.up(self._teams(), _optional_list(names), mode, dry_run=dry_run)

    @_public
    def down(self, names: Iterable[str] | None = None) -> list[agenthome.Agent]:
        """Stop agents, by default all but the caller. Their files stay."""
        return sessions.down.down(self._teams(), _optional_list(names))

    @_public
    def logs(self, name: str) -> str:
        """What the agent's window shows, or last showed."""
        return sessions.logs.read(self._teams().of(name), name)

    @_public
    def follow_logs(self, name: str) -> Iterator[str]:
        """The lines in the agent's window, then each new one, until the agent stops."""
        return sessions.logs.follow(self._teams().of(name), name)

    @_public
    def send(self, name: str, text: str) -> agenthome.Sent:
        """Give an agent a message, or queue it until the agent can take it. This ends a block."""
        return sessions.send.send(self._teams().of(name), name, text)

    @_public
    def attach_command(self, name: str) -> list[str]:
        """The tmux command line that shows a running agent."""
        return sessions.up.attach_command(self._teams().of(name), name)

    @_public
    def command(self, name: str, argv: Iterable[PathLike]) -> agenthome.Command:
        """Prepare to run `argv` as the agent.

        Pass the result's `argv`, `cwd` and `env` to `subprocess`.
        """
        return sessions.exec_command.prepare(self._teams().of(name), name, _list(argv))

    # Leases

    @_public
    def init_lease(self) -> Path:
        """Write a starter `agent-lease.json`, unless there is one. Returns its path."""
        return project.lease_commands.write_starter_lease(self._teams().here)

    @_public
    def check_lease(
        self, name: str | None = None, *, base: str | None = None, staged: bool = False
    ) -> agenthome.LeaseCheck:
        """Check an agent's changes against the lease. With no name, check this checkout's."""
        return project.lease_commands.lease_check(self._teams(), name, base, staged=staged)

    @_public
    def reset_lease(self, name: str) -> agenthome.Reset:
        """Save the agent's work, then reset its branch and worktree to main's tip."""
        return lifecycle.reset.reset(self._teams().of(name), name)

    # Tasks and landing

    @_public
    def assign(
        self,
        name: str,
        goal: str,
        *,
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
    ) -> agenthome.Task:
        """Give an agent a task.

        `outputs` are the files that it must deliver, `checks` are commands that must pass, and
        `allow` limits the paths that it may change.
        """
        context = self._teams().of(name)
        return tasks.assign.assign(
            context, name, goal, _list(outputs), _list(checks), _optional_list(allow)
        )

    @_public
    def cancel(self, name: str) -> bool:
        """Cancel an agent's task. Returns False if it had none."""
        return tasks.assign.cancel(self._teams().of(name), name)

    @_public
    def done(self, note: str = "") -> agenthome.Done:
        """Signal that the calling agent's task is finished. The agent is found as in `whoami`."""
        return tasks.done.done(self._teams().here, note)

    @_public
    def block(self, reason: str) -> agenthome.Blocked:
        """Signal that the calling agent cannot go on with its task, and why."""
        return tasks.done.block(self._teams().here, reason)

    @_public
    def verify(self, name: str) -> agenthome.Report:
        """Check a delivery on disk and in git, run its checks, and store the report."""
        return tasks.verify.verify(self._teams().of(name), name)

    @_public
    def wait(
        self, names: Iterable[str], *, any: bool = False, timeout: float | None = None
    ) -> agenthome.Waited:
        """Wait until all these agents have delivered or, with `any`, until the first has."""
        return tasks.wait.wait(self._teams(), _list(names), any_one=any, timeout=timeout)

    @_public
    def conflicts(self) -> list[agenthome.Conflict]:
        """Predict merge conflicts between agents, and between each agent and main."""
        return landing.conflicts.forecast(self._teams())

    @_public
    def sync(self, name: str) -> agenthome.Merged:
        """Merge main into an agent's branch. On a conflict, nothing changes."""
        return landing.sync.sync(self._teams().of(name), name)

    @_public
    def sync_all(self) -> list[agenthome.Merged]:
        """Sync every agent that is on its branch. One that fails does not stop the others."""
        return landing.sync.sync_all(self._teams())

    @_public
    def land(
        self, name: str, *, squash: bool = False, check_only: bool = False, dry_run: bool = False
    ) -> agenthome.Merged:
        """Merge an agent's work with main, check the result, then move main. Nothing is pushed.

        With `check_only`, run every gate and move nothing.
        """
        options = landing.candidate.Options(squash, check_only, dry_run)
        return landing.land.land(self._teams().of(name), name, options)

    @_public
    def land_many(
        self,
        names: Iterable[str],
        *,
        squash: bool = False,
        check_only: bool = False,
        dry_run: bool = False,
    ) -> agenthome.Batch:
        """Land these agents with one check. If that fails, land the good ones and name the bad."""
        options = landing.candidate.Options(squash, check_only, dry_run)
        return landing.land.land_many(self._teams(), _list(names), options)

    # Reviews

    @_public
    def diff(self, name: str) -> agenthome.Diff:
        """What landing the agent's commit would change on main."""
        return landing.diff.diff(self._teams().of(name), name)

    @_public
    def request_review(self, name: str, by: str) -> agenthome.Review:
        """Give the agent `by` the task of reviewing the commit that `name` is at."""
        return landing.review.request(self._teams().of(name), name, by)

    @_public
    def approve(self, name: str, *, note: str = "", commit: str | None = None) -> agenthome.Review:
        """Approve one commit: `commit`, or the one under review, or else the agent's latest."""
        return landing.review.decide(self._teams().of(name), name, note, commit, approved=True)

    @_public
    def reject(self, name: str, note: str, *, commit: str | None = None) -> agenthome.Review:
        """Reject a commit, chosen as in `approve`. That blocks it, and its author gets the note."""
        return landing.review.decide(self._teams().of(name), name, note, commit, approved=False)

    # Pull requests

    @_public
    def submit(
        self, name: str, *, draft: bool = False, branch: str | None = None, dry_run: bool = False
    ) -> agenthome.Submitted:
        """Check an agent's work against the remote's main, push it, and open a pull request."""
        context = self._teams().of(name)
        return pull_requests.submit.submit(
            context, name, draft=draft, branch=branch, dry_run=dry_run
        )

    @_public
    def pull(self, *, dry_run: bool = False) -> agenthome.Pulled:
        """Fast-forward main from the remote, close merged tasks, and send failed ones back."""
        return pull_requests.pull.pull(self._teams().only, dry_run=dry_run)

    # The backlog

    @_public
    def add_task(
        self,
        goal: str,
        *,
        id: str | None = None,
        after: Iterable[str] = (),
        outputs: Iterable[PathLike] = (),
        checks: Iterable[str] = (),
        allow: Iterable[PathLike] | None = None,
        profile: str = "developer",
        race: int = 1,
    ) -> agenthome.ListedTask:
        """Put a task in the backlog. `outputs`, `checks` and `allow` are as in `assign`."""
        row = backlog.definition.Row(
            goal=goal,
            id=id,
            after=tuple(_list(after)),
            outputs=tuple(_list(outputs)),
            checks=tuple(_list(checks)),
            allow=None if allow is None else tuple(_list(allow)),
            profile=profile,
            race=race,
        )
        return backlog.edit.add(self._teams().only, row)

    @_public
    def import_tasks(self, path: PathLike, *, dry_run: bool = False) -> agenthome.Imported:
        """Put all the tasks of a TOML file in the backlog. If any is invalid, none is added."""
        file = state.locate.real_path(path, self._place.start)
        return backlog.edit.import_file(self._teams().only, file, dry_run=dry_run)

    @_public
    def tasks(self) -> list[agenthome.ListedTask]:
        """The backlog, and then the tasks that were assigned directly."""
        return [task for team in self._teams().all for task in backlog.listing.list_all(team)]

    @_public
    def task(self, id: str) -> agenthome.ListedTask:
        """One task, with each attempt at it."""
        return backlog.listing.show(self._teams().only, id)

    @_public
    def retry_task(self, id: str) -> agenthome.ListedTask:
        """Queue a task that is abandoned, dropped or blocked again, with a full set of attempts."""
        return backlog.edit.retry(self._teams().only, id)

    @_public
    def drop_task(self, id: str) -> agenthome.ListedTask:
        """Give up a task. Its workers are retired, which saves their work."""
        return backlog.edit.drop(self._teams().only, id)

    @_public
    def run(
        self,
        *,
        workers: int = 3,
        attempts: int = 3,
        timeout: float = 3600,
        budget: float | None = None,
        submit: bool = False,
        dry_run: bool = False,
    ) -> agenthome.RunSummary:
        """Work through the backlog, until nothing more can be done without a person.

        `timeout` is in seconds for each attempt, and `budget` in US dollars for the run.
        """
        limits = runner.decide.Limits(workers, attempts, timeout, budget, submit)
        return runner.run.run(self._teams().only, limits, dry_run=dry_run)

    # Credentials

    @_public
    def set_secret(self, name: str, key: str, value: str) -> None:
        """Store a secret, which the agent's processes get as the variable `key`."""
        credentials.edit_secrets.put(self._teams().of(name), name, key, value)

    @_public
    def secrets(self, name: str) -> list[str]:
        """The names of an agent's secrets."""
        return credentials.edit_secrets.names(self._teams().of(name), name)

    @_public
    def remove_secret(self, name: str, key: str) -> None:
        """Destroy a secret, along with its earlier values."""
        credentials.edit_secrets.remove(self._teams().of(name), name, key)

    @_public
    def access(
        self, name: str, *, remote: str | None = None, timeout: float = 30, open_pr: bool = False
    ) -> agenthome.Access:
        """Test what the agent can do with a remote. Only `open_pr` creates anything there."""
        context = self._teams().of(name)
        return credentials.access.check(context, name, remote, timeout, open_pr=open_pr)

    # The project

    @overload
    def events(
        self, agent: str | None = None, *, follow: Literal[False] = False
    ) -> list[agenthome.LoggedEvent]: ...

    @overload
    def events(
        self, agent: str | None = None, *, follow: Literal[True]
    ) -> Iterator[agenthome.LoggedEvent]: ...

    @overload
    def events(
        self, agent: str | None = None, *, follow: bool
    ) -> Iterable[agenthome.LoggedEvent]: ...

    def events(
        self, agent: str | None = None, *, follow: bool = False
    ) -> Iterable[agenthome.LoggedEvent]:
        """The event log, oldest first. With `follow`, keep yielding new events as they come."""
        with disk_errors():
            return state.event_reader.read(self._teams().all, agent, follow=follow)

    @_public
    def init(self) -> Path:
        """Write a commented `agenthome.toml`, unless there is one. Returns its path."""
        return project.init.write_settings_file(self._teams().here)

    @_public
    def detect(self, *, dry_run: bool = False) -> agenthome.Detected:
        """Add settings for the project's toolchains to `agenthome.toml`, keeping those it has."""
        return project.detect_settings.write_detected(self._teams().here, dry_run=dry_run)

    @_public
    def review_trust(self) -> agenthome.Trust:
        """The project's settings that need approval, and whether they have been approved."""
        return state.trust.review(self._teams().here)

    @_public
    def trust(self, *, expect: str | None = None) -> agenthome.Trust:
        """Approve the project's commands. With `expect`, only if they still have that digest."""
        return state.trust.approve(self._teams().here, expect)

    @_public
    def doctor(self, *, fix: bool = False) -> agenthome.Diagnosis:
        """Find the team's problems. With `fix`, fix those that can be fixed without losing work."""
        return project.doctor.diagnose(self._teams().all, fix=fix)

    @_public
    def gc(self, *, older_than: float = 30, dry_run: bool = False) -> list[agenthome.Collected]:
        """List the archives, and delete archives and events more than `older_than` days old."""
        return archive.gc.collect(self._teams(), older_than, dry_run=dry_run)

    @_public
    def fill_spares(self, count: int) -> int:
        """Check out spare worktrees until `count` are ready. Returns the number ready."""
        return workspace.spares.fill(self._teams(), count)

    @_public
    def clear_spares(self) -> int:
        """Remove every spare worktree. Returns how many there were."""
        return workspace.spares.clear(self._teams())

    @_public
    def blueprints(self) -> list[agenthome.Listing]:
        """The available blueprints, in search order."""
        return blueprint_package.lookup.listings(self._teams().here)

    @_public
    def blueprint(self, reference: PathLike) -> agenthome.Blueprint:
        """Load and check a blueprint, by its name or its folder."""
        return blueprint_package.lookup.find_and_check(self._teams().here, os.fspath(reference))

    @_public
    def new_blueprint(self, name: str) -> Path:
        """Copy the built-in blueprint into the project, under this name. Returns its folder."""
        return blueprint_package.scaffold.new(self._teams().here, name)
