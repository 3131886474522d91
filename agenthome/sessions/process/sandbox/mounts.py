"""What a sandboxed agent can see and write. If several mounts cover a path, the deepest wins."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agenthome.git.runner import git
from agenthome.guard import generated_files
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity
from agenthome.results.agents import Command
from agenthome.sessions.runtimes import registry
from agenthome.sessions.runtimes.allowed import WRITTEN_BY_COMMITS
from agenthome.sessions.runtimes.definition import Runtime

# Besides scratch files, these hold the sockets of tmux, SSH agents, D-Bus and Docker.
_PRIVATE = (Path("/tmp"), Path("/var/tmp"), Path("/run"))

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass
    .password-store .vault-token .terraform.d .cargo/credentials .cargo/credentials.toml
    .config/gcloud .config/gh .config/glab-cli .config/git/credentials .config/op .config/rclone
    .cache/git/credential .git-credential-cache .local/share/keyrings
"""
_REAL_GIT_DIR_MOUNT = Path("/run/agenthome-refs")


class Mount(NamedTuple):
    kind: Literal["read", "write", "private", "hide", "link"]
    path: Path
    source: Path | None = None


def plan(agent: Agent, runtime: Runtime, command: Command) -> list[Mount]:
    extra = agent.context.settings.sandbox
    credentials = (f"~/{name}" for name in _CREDENTIALS.split())
    return [
        *_machine(command),
        *(Mount("hide", path) for path in _paths(agent.context, credentials)),
        *_runtime_state(agent, runtime),
        *(_repo(agent) if agent.has_worktree else ()),
        *_team(agent),
        *(Mount("read", path) for path in _paths(agent.context, extra.read)),
        *(Mount("write", path) for path in _paths(agent.context, extra.write)),
        *(Mount("hide", path) for path in _paths(agent.context, extra.hide)),
    ]


def private_state(agent: Agent) -> Path:
    return agent.state_folder / "runtime"


def arguments(mounts: Iterable[Mount]) -> list[str]:
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    remounts = []
    latest = {mount.path: mount for mount in mounts}
    for kind, path, source in sorted(latest.values(), key=lambda mount: len(mount.path.parts)):
        origin = source or path
        if kind == "link":
            words += ["--symlink", str(origin), str(path)]
        elif not origin.exists():
            continue
        elif kind in ("read", "write"):
            words += ["--bind-try" if kind == "write" else "--ro-bind-try", str(origin), str(path)]
        elif origin.is_dir():
            words += ["--tmpfs", str(path)]
            # A hidden folder is read-only. Otherwise a write there would seem to work, and then be
            # lost when the agent exits.
            remounts += ["--remount-ro", str(path)] if kind == "hide" else []
        else:
            words += ["--ro-bind", os.devnull, str(path)]
    return words + remounts


def _machine(command: Command) -> Iterator[Mount]:
    private = [path.resolve() for path in _PRIVATE]
    yield from (Mount("private", path) for path in private)
    if sockets := command.env.get("TMUX_TMPDIR"):
        yield Mount("hide", Path(sockets).resolve() / f"tmux-{os.getuid()}")
    needed = [sys.prefix, sys.base_prefix, str(Path(__file__).parents[4]), "/etc/resolv.conf"]
    needed += [str(Path.home()), *command.env["PATH"].split(os.pathsep)[1:]]
    needed += [command.argv[0]] if os.path.isabs(command.argv[0]) else []
    for path in (Path(name).resolve() for name in needed):
        if any(folder in path.parents for folder in private):
            yield Mount("read", path)


def _runtime_state(agent: Agent, runtime: Runtime) -> Iterator[Mount]:
    for other in map(registry.built_in, registry.BUILT_IN):
        yield from (Mount("hide", path) for path in _paths(agent.context, other.state))
    for name in runtime.state:
        for path in _paths(agent.context, [name]):
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            yield Mount("write", path)
    for path in _paths(agent.context, runtime.private_state):
        own = private_state(agent)
        for folder in (path, own):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield Mount("write", path, own)


def _team(agent: Agent) -> Iterator[Mount]:
    with suppress(OSError):  # A folder must exist to be hidden, and later homes will go in it.
        agent.context.homes.mkdir(parents=True, exist_ok=True)
    others = [other.home for other in agent.context.agents()]
    yield from (Mount("hide", path) for path in (agent.context.homes, *others, agent.store))
    (agent.store / "tasks").mkdir(exist_ok=True)  # A task may be assigned while the agent runs.
    visible = ("agents", "bin", "guard", "python", "tasks")
    yield from (Mount("read", agent.store / name) for name in visible)
    # The lead's hooks run what is in the real cache as shell code.
    yield Mount("private", generated_files.cache_folder(agent.context))
    inbox = agent.inbox
    inbox.mkdir(parents=True, exist_ok=True)
    yield from (Mount("read", agent.state_folder), Mount("write", inbox))
    yield from (Mount("write", agent.home), Mount("read", agent.home / identity.FOLDER))


def _repo(agent: Agent) -> Iterator[Mount]:
    common, git_dir = agent.context.common, agent.checkout.git_dir
    for name in ("hooks", "logs"):
        (common / name).mkdir(exist_ok=True)
    yield Mount(
        "write" if agent.context.main_checkout and agent.record.tracks_main else "read",
        agent.context.root,
    )
    if agent.context.main_checkout:
        yield from (Mount("hide", path) for path in _env_files(agent.context.main_checkout))
    if agent.context.main_checkout and agent.record.tracks_main:
        yield Mount("write", common)
        read_only = ("config", "config.worktree", "hooks", "info", "worktrees")
        yield from (Mount("read", common / name) for name in read_only)
    else:
        yield from _git_dir_for_commits(common)
    yield from (Mount("write", git_dir), Mount("write", agent.worktree))
    # If the agent could rewrite these files, it could make the lead's git load the agent's config.
    (git_dir / "config.worktree").touch()
    for name in ("commondir", "gitdir", "config.worktree"):
        yield Mount("read", git_dir / name)
    yield Mount("read", agent.worktree / ".git")


def _git_dir_for_commits(common: Path) -> Iterator[Mount]:
    """Replace the git dir with a read-only folder in which only what commits need is writable.

    A read-only mount on the real `config` would not last: the kernel drops the mount when a git
    outside the sandbox replaces the file.

    A rebase must still create a lock file next to the real `packed-refs`. Git follows a symlink
    when it locks a file. So the real git dir is mounted at another path, only for this purpose, and
    `packed-refs` is a link to the file there.
    """
    yield from (Mount("hide", common), Mount("write", _REAL_GIT_DIR_MOUNT, common))
    yield Mount("link", common / "packed-refs", _REAL_GIT_DIR_MOUNT / "packed-refs")
    for entry in common.iterdir():
        if entry.is_dir() or entry.name in ("config", "config.worktree", "HEAD", "index"):
            yield Mount("hide", _REAL_GIT_DIR_MOUNT / entry.name, entry)
        if entry.name != "packed-refs" and entry.suffix != ".lock":
            yield Mount("write" if entry.name in WRITTEN_BY_COMMITS else "read", entry)


def _env_files(main: Path) -> list[Path]:
    names = (":(glob)**/.env*", ":(glob)**/*.env")
    ignored = git(
        main, "ls-files", "--others", "--ignored", "--exclude-standard", "-z", "--", *names
    )
    return [path for name in ignored.fields if (path := (main / name).resolve()).is_file()]


def _paths(context: Context, names: Iterable[str]) -> list[Path]:
    """Paths with `~` and variables filled in. One whose variable is not set is left out."""
    expanded = map(os.path.expandvars, names)
    return [locate.real_path(name, context.root) for name in expanded if not name.startswith("$")]
