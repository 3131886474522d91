"""`Context`: one team as one command sees it, with its folders, settings and caller."""

import os
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agenthome.errors import InputError, RefusedError
from agenthome.git import gitconfig, layout, refs, runner
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.locate import Place
from agenthome.project.store import records
from agenthome.results.progress import Event, Progress
from agenthome.util import files
from agenthome.util.value import Value

if TYPE_CHECKING:
    from agenthome.project.config.settings import Settings
    from agenthome.project.homes_folder import Homes
    from agenthome.project.permissions import Caller
    from agenthome.project.site import Sites

_FORMAT = 3


class RemoteMain(Value):
    local: str
    name: str
    """Such as `origin/main`."""
    commit: str


class Context:
    """Each fact is looked up when it is first needed, and then kept for the rest of the command."""

    def __init__(
        self,
        place: Place,
        progress: Progress | None = None,
        sites: "Sites | None" = None,
        remote_main: RemoteMain | None = None,
    ) -> None:
        """A hook or a supervisor has no `sites`, since it is where its agent is."""
        self.place, self.store, self.has_repo = place, place.store, place.common is not None
        self.emit: Progress = progress or (lambda event: None)
        self.remote_main = remote_main
        self._sites = sites
        self._warned: set[tuple[str, str | None]] = set()
        self._secrets: tuple[object, dict[str, str]] = (None, {})

    def reread(self) -> "Context":
        """A new context for the same team, which will read the settings again."""
        context = Context(self.place, self.emit, self._sites, self.remote_main)
        context._warned = self._warned
        if "caller" in vars(self):
            context.caller = self.caller
        return context

    def against_remote(self, branch: RemoteMain) -> "Context":
        """A context in which a remote's branch stands for the local one."""
        context = self.reread()
        context.remote_main = branch
        return context

    @property
    def sites(self) -> "Sites":
        assert self._sites
        return self._sites

    # The caller, and what to tell it.

    @cached_property
    def caller(self) -> "Caller":
        from agenthome.project import permissions

        return permissions.identify_caller(self)

    def note(self, message: str, agent: str | None = None) -> None:
        self.emit(Event("note", self.masked(message), agent))

    def warn(self, message: str, agent: str | None = None) -> None:
        """A command that plans its work twice still gives each warning once."""
        if (message, agent) not in self._warned:
            self._warned.add((message, agent))
            self.emit(Event("warning", self.masked(message), agent))

    def masked(self, text: str) -> str:
        from agenthome.project.store import scrub, secrets

        # Reading every agent's secrets for each message would make adding N agents take N² steps.
        # So they are kept until one is set, and for a second at most.
        moment = (scrub.stamp(self.store), int(time.monotonic()))
        read_at, of_team = self._secrets
        if read_at != moment:
            of_team = secrets.of_team(self.store)
            self._secrets = moment, of_team
        return secrets.mask(text, secrets.in_environment(os.environ) | of_team)

    # The repo.

    @property
    def common(self) -> Path:
        """Git's common dir: the `.git` that all of the repo's worktrees share."""
        if self.place.common is None:
            hint = "Run it inside the repo, or put `-C DIR` before the command."
            raise InputError("not_a_repo", "this needs a git repo, and there is none here", hint)
        return self.place.common

    def git_dir(self, slot: str) -> Path:
        """The git dir of the worktree that has this slot."""
        return self.common / "worktrees" / slot

    @cached_property
    def git_config(self) -> dict[str, str]:
        return dict(gitconfig.entries(self.common))

    @property
    def ignores_case(self) -> bool:
        """Whether the repo is on a disk where `Main` and `main` are one name."""
        return self.has_repo and gitconfig.is_true(self.git_config.get("core.ignorecase"))

    @cached_property
    def main_checkout(self) -> Path | None:
        """The main checkout. A bare repo has none."""
        if not self.has_repo:
            return None
        if gitconfig.is_true(self.git_config.get("core.bare")):
            # The runner names a bare repo with `--git-dir`, which skips `safe.directory`.
            where, bare = self.place.checkout or self.common, {"safe.bareRepository": "all"}
            runner.git(where, "rev-parse", "--git-dir", config=bare, discover=True)
            return None
        if "core.worktree" in self.git_config:  # The repo is a submodule.
            return locate.real_path(self.git_config["core.worktree"], self.common)
        if found := self._folder_using_common_dir():
            return found
        raise InputError(
            "no_main_checkout",
            f"{self.common} is a separate git dir, and does not say where its checkout is",
            "Run this from the main checkout.",
        )

    @cached_property
    def root(self) -> Path:
        """Where settings and blueprints are."""
        if not self.has_repo:
            return locate.root_without_repo(self.place)
        return self.main_checkout or self._folder_using_common_dir() or self.common

    @property
    def repo(self) -> Path:
        """Where git is run for work on the repo as a whole."""
        return self.main_checkout or self.common

    def _folder_using_common_dir(self) -> Path | None:
        def uses_it(folder: Path | None) -> bool:
            return folder is not None and layout.git_dir_of(folder) == self.common

        if near := next(filter(uses_it, (self.place.checkout, self.common.parent)), None):
            return near
        # A separate git dir has no pointer back to its checkout, but our records do.
        return next(filter(uses_it, (record.root for record in records.readable(self.store))), None)

    # The main branch.

    @cached_property
    def main_branch(self) -> str:
        if name := self.settings.main_branch or self.usual_main_branch:
            return name
        hint = "Set `main_branch` in agenthome.toml."
        raise InputError("no_main_branch", "cannot tell which branch is the main one", hint)

    @cached_property
    def usual_main_branch(self) -> str | None:
        """The main branch, if no setting names it."""
        default = refs.points_at(self.repo, "refs/remotes/origin/HEAD", "refs/remotes/origin/")
        for name in filter(None, (default, "main", "master")):
            # Where the disk ignores case, `main` also finds a branch that is called `Main`.
            if refs.unchecked_tip(self.repo, name) and (
                not self.ignores_case or name in refs.branches(self.repo)
            ):
                return name
        earlier = (record.main_branch for record in records.readable(self.store))
        return refs.points_at(self.repo, "HEAD") or next(filter(None, earlier), None)

    def main_tip(self) -> str:
        return self.tip_of(self.main_branch)

    def name_of(self, branch: str) -> str:
        """What to call the branch that `tip_of` is the tip of."""
        remote = self.remote_main
        return remote.name if remote and remote.local == branch else branch

    def tip_of(self, branch: str) -> str:
        """Where a branch that work lands on is. This is never cached, since others move it."""
        if self.remote_main and self.remote_main.local == branch:
            return self.remote_main.commit
        if commit := refs.unchecked_tip(self.repo, branch):
            return commit
        if branch != self.main_branch:
            message = f"there is no local branch '{branch}' to land on"
            raise InputError("unknown_branch", message, "Create it, or choose another with --into.")
        if not refs.branches(self.repo) and not refs.resolve(self.repo, "HEAD"):
            hint = "Make a first commit: `git commit --allow-empty -m start`."
            raise InputError("no_commits", "this repo has no commits yet", hint)
        raise InputError(
            "no_main_branch",
            f"there is no local branch '{branch}' to serve as the main branch",
            "Create it, or set `main_branch` in agenthome.toml.",
        )

    # The settings.

    @cached_property
    def user_settings(self) -> dict[str, Any]:
        from agenthome.project.config import settings

        return settings.of_user()

    @cached_property
    def project_settings(self) -> dict[str, Any]:
        from agenthome.project import settings_files

        return settings_files.of_project(self)

    @cached_property
    def merged_settings(self) -> dict[str, Any]:
        from agenthome.project import trust
        from agenthome.project.config import settings

        return settings.merge(self.user_settings, trust.without_unapproved_overrides(self))

    @cached_property
    def settings(self) -> "Settings":
        from agenthome.project.config import settings

        return settings.build(self.merged_settings)

    def tolerate_broken_settings(self) -> None:
        """Warn of a broken file and use the defaults, for a command that must work anyway."""
        from agenthome.project.config import settings

        try:
            _ = self.settings
        except (InputError, RefusedError) as error:
            self.warn(error.message)
            self.settings = settings.Settings()

    @cached_property
    def homes_choice(self) -> "Homes":
        from agenthome.project import homes_folder

        return homes_folder.choose(self)

    @property
    def homes(self) -> Path:
        """Where new homes go."""
        return self.homes_choice.path

    # The agents.

    def agent(self, name: str) -> Agent:
        if agent := self.find_agent(name):
            return agent
        raise records.unknown_agent_error(self.store, name)

    def find_agent(self, name: str) -> Agent | None:
        record = records.find(self.store, name)
        return Agent(self, record) if record else None

    def has_agent(self, name: str) -> bool:
        return records.exists(self.store, name)

    def scan_agents(self) -> tuple[list[Agent], dict[str, InputError]]:
        """The agents whose records can be read, and the error for each of the others."""
        readable, errors = records.scan(self.store)
        return [Agent(self, record) for record in readable], errors

    def agents(self) -> list[Agent]:
        return self.scan_agents()[0]

    def agents_in_scope(self) -> list[Agent]:
        return [agent for agent in self.agents() if self.is_in_scope(agent.home)]

    def is_in_scope(self, home: Path) -> bool:
        """From a folder outside the repo, "all agents" means those in it, or added from it."""
        outside = self.place.outside
        return not outside or home.is_relative_to(outside) or home in locate.added_from(self.place)

    # The store's format.

    def store_format(self) -> int:
        """A store from before format 3 does not say, and may have files of both earlier ones."""
        if not self.store.exists():
            return _FORMAT
        stated = (files.read(self.store / "format") or b"").strip()
        return int(stated) if stated.isdigit() else 1

    def mark_store_as_current(self) -> None:
        files.write(self.store / "format", f"{_FORMAT}\n")

    def upgrade_store(self) -> "Context":
        """A sandbox cannot write the store. There, only a command that reads a task fails."""
        if self.store_format() < _FORMAT and os.access(self.store, os.W_OK):
            from agenthome.project.store import migrate

            migrate.upgrade(self)
        return self
