"""What a confined agent may touch. Each sandbox writes this in its own terms."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

import platformdirs

from agenthome.git import gitconfig, refs
from agenthome.project import locate, ssh_sockets, trust
from agenthome.project.agent import Agent
from agenthome.project.config.settings import ANY_HOST
from agenthome.project.context import Context
from agenthome.project.store import identity
from agenthome.project.store.stored import Stored
from agenthome.project.toolchains import downloads
from agenthome.sessions.process import environment
from agenthome.util.value import Value

Access = Literal["read", "write", "hide"]
Paths = dict[Path, Access]
"""The deepest entry above a path decides. With none, the path can only be read."""

IS_MACOS = sys.platform == "darwin"
ONE_AGENTS_MACHINE = Stored("one-agents-machine.json", bool, None, field="is_true")
"""In the store of a container or a Pod."""

# The folders of the shared git dir that a commit writes.
WRITTEN_BY_COMMITS = ("objects", "refs", "logs", "reftable", "lfs", "rr-cache")
# The files at its top that an agent must not write.
MAINS_GIT_FILES = ("config", "config.worktree", "HEAD", "index")
# Through these files of its own git dir, an agent could make the lead's git load other config.
_POINTER_FILES = ("commondir", "gitdir", "config.worktree")
# Runtimes load hooks, MCP servers and permissions from these folders of the home. Each one's
# sandbox protects only its own, and another runtime may take over the home at a usage limit.
_RUNTIMES_FOLDERS = (".agents", ".claude", ".codex")
_CONTAINER_SOCKETS = ("/var/run/docker.sock", "/run/podman", "/run/containerd", "~/.docker/desktop")


class Policy(Value):
    paths: Paths
    """Git must also be able to create `packed-refs.lock`, which each sandbox allows in its way."""
    shared: tuple[Path, ...] = ()
    """The writable folders that are not the agent's own: the temporary folder and the caches."""
    domains: tuple[str, ...] = ()

    def with_access(self, access: Access) -> list[Path]:
        return [path for path, given in self.paths.items() if given == access]


def for_agent(agent: Agent) -> Policy:
    context = agent.context
    trust.require(context, "sandbox", "pass_env")
    found, settings = _downloads(context), context.settings.sandbox
    caches = (*_users_caches(), *found.caches)
    outermost = (cache for cache in caches if set(caches).isdisjoint(cache.parents))
    shared = (*_temporary_folders(), *outermost)
    paths: Paths = dict.fromkeys(shared, "write")
    # Any of these may be inside a shared folder.
    paths |= dict.fromkeys(_others_folders(agent), "read")
    paths |= for_delivering(agent)
    paths |= from_settings(agent)
    domains = (*found.hosts, *settings.domains) if settings.network else ()
    return Policy(paths, shared, tuple(dict.fromkeys(domains)))


def for_delivering(agent: Agent) -> Paths:
    """The least that an agent needs: its home, and what a commit writes."""
    paths: Paths = {agent.home: "write", agent.home / identity.FOLDER: "read"}
    paths |= dict.fromkeys(_make_folders(agent.home, _RUNTIMES_FOLDERS), "read")
    if not agent.has_worktree:
        return paths
    context, git_dir = agent.context, agent.checkout.git_dir
    _make_folders(context.common, ("hooks", "logs", *(["lfs"] if shutil.which("git-lfs") else [])))
    if main := shared_checkout(agent):
        kept = ("config", "config.worktree", "hooks", "info", "worktrees", context.store.name)
        paths |= {main: "write", context.common: "write"}
        paths |= _existing(context.common, kept, "read")
    else:
        paths |= _existing(context.common, WRITTEN_BY_COMMITS, "write")
    (git_dir / "config.worktree").touch()
    paths |= {agent.worktree: "write", agent.worktree / ".git": "read", git_dir: "write"}
    return paths | _existing(git_dir, _POINTER_FILES, "read")


def control_sockets(agent: Agent, env: Mapping[str, str]) -> Paths:
    """Through one of these, a command could stop the team or act outside its sandbox.

    Other sockets stay open, since test runners, databases and commit signing all use them.
    """
    tmux = Path(env.get("TMUX_TMPDIR") or "/tmp", f"tmux-{os.getuid()}")
    with suppress(OSError):  # The first launch comes before tmux has made it.
        tmux.mkdir(mode=0o700)
    session = env.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    names = [str(tmux), f"{session}/bus", f"{session}/systemd"]
    if logged_in_to_hosts := ssh_sockets.folder():
        names.append(str(logged_in_to_hosts))
    if ANY_HOST not in agent.context.settings.sandbox.domains:
        names += [*_CONTAINER_SOCKETS, f"{session}/docker.sock", f"{session}/podman"]
    return {path: "hide" for path in named(names, Path("/")) if os.path.exists(path)}


def signing_keys(agent: Agent) -> list[Path]:
    """What git reads to sign a commit. Empty if commits are not signed."""
    if not signs_commits(agent):
        return []
    config, names = agent.context.git_config, [os.environ.get("GNUPGHOME") or "~/.gnupg"]
    if config.get("gpg.format") == "ssh":
        key = config.get("user.signingkey", "").removesuffix(".pub")
        names = [key, f"{key}.pub"]
    return [path for path in named(filter(None, names), agent.worktree) if os.path.exists(path)]


def signs_commits(agent: Agent) -> bool:
    return agent.has_worktree and gitconfig.is_true(agent.context.git_config.get("commit.gpgsign"))


def shared_checkout(agent: Agent) -> Path | None:
    """The main checkout, if the agent may commit there. Its role alone is not enough for that."""
    main, settings = agent.context.main_checkout, agent.context.settings.sandbox
    is_opened = agent.record.sandbox or main in set(named(settings.write, agent.context.root))
    return main if agent.record.tracks_main and is_opened else None


def only_commits(agent: Agent) -> bool:
    """Whether it has a repo, in whose git dir it may write only what its own commits need."""
    return agent.has_worktree and not shared_checkout(agent)


def from_settings(agent: Agent) -> Paths:
    settings, root = agent.context.settings.sandbox, agent.context.root
    paths: Paths = dict.fromkeys(named(settings.read, root), "read")
    paths |= dict.fromkeys(named(settings.write, root), "write")
    return paths | dict.fromkeys(named(settings.hide, root), "hide")


def missing_paths(agent: Agent) -> list[str]:
    names, root = agent.context.settings.sandbox.write, agent.context.root
    return [name for name in names if not any(map(os.path.exists, named([name], root)))]


def named(names: Iterable[str], root: Path) -> Iterator[Path]:
    """Paths that are given with `~` and variables. One whose variable is not set is left out."""
    for name in map(os.path.expandvars, names):
        if not name.startswith("$"):
            yield locate.real_path(name, root)


def variables(env: Mapping[str, str]) -> dict[str, str]:
    """Turn off git's automatic maintenance, which fails in a sandbox. The lead's git runs it."""
    parameters = f"'gc.auto=0' 'maintenance.auto=false' {env.get('GIT_CONFIG_PARAMETERS', '')}"
    return {"GIT_CONFIG_PARAMETERS": parameters.strip()}


@lru_cache(1)  # Asking the tools takes a moment, and one command may start many agents.
def _downloads(context: Context) -> downloads.Downloads:
    main = refs.tip(context.repo, context.main_branch) if context.has_repo else None
    return downloads.find(context.root, main, environment.passed(context, ()))


def _temporary_folders() -> list[Path]:
    return [locate.real_path(name) for name in dict.fromkeys((tempfile.gettempdir(), "/tmp"))]


def _users_caches() -> list[Path]:
    """On macOS, some tools use the system's folder for caches, and others `~/.cache`."""
    names = (platformdirs.user_cache_dir(), os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    folders = list(dict.fromkeys(map(locate.real_path, names)))
    for folder in folders:
        with suppress(OSError):
            (folder / "agenthome").mkdir(parents=True, exist_ok=True)
    return folders


def _others_folders(agent: Agent) -> list[Path]:
    context = agent.context
    folders = [Path.home().resolve(), context.store, context.homes]
    folders += [cache / "agenthome" for cache in _users_caches()]
    if context.has_repo:
        folders += [context.root, context.common]
    folders += [other.home for other in context.agents() if other.id != agent.id]
    return [folder for folder in folders if folder.is_dir()]


def _make_folders(folder: Path, names: Iterable[str]) -> list[Path]:
    """A sandbox can open or protect only the folders that exist."""
    paths = [folder / name for name in names]
    for path in paths:
        with suppress(FileExistsError, FileNotFoundError):
            path.mkdir()
    return paths


def _existing(folder: Path, names: Iterable[str], access: Access) -> Paths:
    return {folder / name: access for name in names if (folder / name).exists()}
