"""Confining a command with bubblewrap. If that cannot be done, the command does not run."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agenthome.errors import RefusedError, without_credentials
from agenthome.git.runner import git
from agenthome.guard import generated_files
from agenthome.guard.interpreter import python_command
from agenthome.project import locate, trust
from agenthome.project.agent import Agent
from agenthome.project.store import identity
from agenthome.results.agents import Command
from agenthome.sessions.process import signal_relay
from agenthome.sessions.runtimes import allowed, base, registry
from agenthome.sessions.runtimes.base import Runtime
from agenthome.util import commands

# A separate process namespace stops /proc from showing other agents' environments and files.
_ISOLATION = ("--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL", "--die-with-parent")

# These tools do not work without a cache, and the user's is read-only. The sandbox's /tmp lasts for
# one command, so Yarn, which runs packages from its cache, keeps that in the project.
_OWN_CACHES = {"GOCACHE": "/tmp/go-build"}
_OWN_PACKAGE_CACHES = {
    "npm_config_cache": "/tmp/npm",
    "BUN_INSTALL_CACHE_DIR": "/tmp/bun",
    "UV_CACHE_DIR": "/tmp/uv",
    "YARN_GLOBAL_FOLDER": "/tmp/yarn",
    "YARN_ENABLE_GLOBAL_CACHE": "false",
}

# Besides scratch files, these hold the sockets of tmux, SSH agents, D-Bus and Docker.
_PRIVATE = (Path("/tmp"), Path("/var/tmp"), Path("/run"))

_CREDENTIALS = """
    .ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass
    .password-store .vault-token .terraform.d .cargo/credentials .cargo/credentials.toml
    .config/gcloud .config/gh .config/glab-cli .config/git/credentials .config/op .config/rclone
    .cache/git/credential .git-credential-cache .local/share/keyrings
"""
_REAL_GIT_DIR_MOUNT = Path("/run/agenthome-refs")

_Access = Literal["read", "write", "private", "hide", "link"]


class Mount(NamedTuple):
    kind: _Access
    path: Path
    source: Path | None = None


def executable(agent: Agent) -> str:
    if path := shutil.which("bwrap"):
        return os.path.abspath(path)
    raise _unavailable(agent, "bubblewrap (bwrap) was not found")


def confine(agent: Agent, runtime: Runtime, command: Command) -> Command:
    trust.require(agent.context, "sandbox")
    has_network = agent.context.settings.sandbox.network
    prefix = (
        *python_command(signal_relay.__name__),
        executable(agent),
        *_ISOLATION,
        *([] if has_network else ["--unshare-net"]),
        *_arguments(_mounts(agent, runtime, command)),
        *("--chdir", str(command.cwd), "--"),
        *signal_relay.RESET_SIGNALS,
    )
    env = command.env | allowed.without_maintenance(command.env) | _OWN_CACHES | {"TMPDIR": "/tmp"}
    env.pop("SSH_AUTH_SOCK", None)
    if has_network:  # Otherwise the user's caches are the only source of packages.
        env |= _OWN_PACKAGE_CACHES
    # Test the sandbox first. Otherwise, a bubblewrap failure would look like the command's failure.
    probe = commands.run((*prefix, "/bin/sh", "-c", ":"), cwd=command.cwd, env=env, timeout=30)
    if not probe.ok:
        why = agent.context.masked(probe.error_text)
        raise _unavailable(agent, f"bubblewrap failed: {without_credentials(why)}")
    return Command((*prefix, *command.argv), command.cwd, env)


def _unavailable(agent: Agent, why: str) -> RefusedError:
    return RefusedError(
        "sandbox_unavailable",
        f"{agent.name} runs only in a sandbox, and {why}",
        "The sandbox needs Linux, bubblewrap, and user namespaces switched on. Nothing was run.",
    )


def _mounts(agent: Agent, runtime: Runtime, command: Command) -> Iterator[Mount]:
    """What the agent can see and write. The deepest mount on a path wins, and then the last."""
    yield from _machine(command)
    yield from _named(agent, "hide", (f"~/{name}" for name in _CREDENTIALS.split()))
    yield from _runtime_state(agent, runtime)
    if agent.has_worktree:
        yield from _repo(agent)
    yield from _team(agent)
    settings = agent.context.settings.sandbox
    yield from _named(agent, "read", settings.read)
    yield from _named(agent, "write", settings.write)
    yield from _named(agent, "hide", settings.hide)


def _arguments(mounts: Iterable[Mount]) -> list[str]:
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
    needed = [sys.prefix, sys.base_prefix, str(Path(__file__).parents[3]), "/etc/resolv.conf"]
    needed += [str(Path.home()), *command.env["PATH"].split(os.pathsep)[1:]]
    needed += [command.argv[0]] if os.path.isabs(command.argv[0]) else []
    for path in (Path(name).resolve() for name in needed):
        if any(folder in path.parents for folder in private):
            yield Mount("read", path)


def _runtime_state(agent: Agent, runtime: Runtime) -> Iterator[Mount]:
    for other in map(registry.built_in, registry.WITH_ADAPTER):
        yield from _named(agent, "hide", other.state)
    for name in runtime.state:
        for mount in _named(agent, "write", [name]):
            if name.endswith("/"):
                mount.path.mkdir(parents=True, exist_ok=True)
            yield mount
    own = base.private_state(agent)
    for mount in _named(agent, "write", runtime.private_state):
        for folder in (mount.path, own):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield mount._replace(source=own)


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
    agent.inbox.mkdir(parents=True, exist_ok=True)
    yield from (Mount("read", agent.state_folder), Mount("write", agent.inbox))
    yield from (Mount("write", agent.home), Mount("read", agent.home / identity.FOLDER))


def _repo(agent: Agent) -> Iterator[Mount]:
    common, git_dir = agent.context.common, agent.checkout.git_dir
    for name in ("hooks", "logs"):
        (common / name).mkdir(exist_ok=True)
    main = agent.context.main_checkout
    if main:
        yield from (Mount("hide", path) for path in _env_files(main))
    if main and agent.record.tracks_main:
        yield from (Mount("write", main), Mount("write", common))
        read_only = ("config", "config.worktree", "hooks", "info", "worktrees")
        yield from (Mount("read", common / name) for name in read_only)
    else:
        yield Mount("read", agent.context.root)
        yield from _git_dir_for_commits(common)
    yield from (Mount("write", git_dir), Mount("write", agent.worktree))
    (git_dir / "config.worktree").touch()
    yield from (Mount("read", git_dir / name) for name in allowed.POINTER_FILES)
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
        if entry.is_dir() or entry.name in allowed.MAINS_GIT_FILES:
            yield Mount("hide", _REAL_GIT_DIR_MOUNT / entry.name, entry)
        if entry.name != "packed-refs" and entry.suffix != ".lock":
            yield Mount("write" if entry.name in allowed.WRITTEN_BY_COMMITS else "read", entry)


def _env_files(main: Path) -> list[Path]:
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "-z")
    ignored = git(main, *listing, "--", ":(glob)**/.env*", ":(glob)**/*.env")
    return [path for name in ignored.fields if (path := (main / name).resolve()).is_file()]


def _named(agent: Agent, kind: _Access, names: Iterable[str]) -> Iterator[Mount]:
    """Mounts for paths with `~` and variables. One whose variable is not set is left out."""
    for name in map(os.path.expandvars, names):
        if not name.startswith("$"):
            yield Mount(kind, locate.real_path(name, agent.context.root))
