"""The sandbox of an agent that was added with `--sandbox`. It also hides what is not its own."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agenthome.git.runner import git
from agenthome.guard import generated_files
from agenthome.project.agent import Agent
from agenthome.results.agents import Command
from agenthome.saving.checkpoints import store as checkpoint_store
from agenthome.sessions.confinement import bubblewrap, git_view, policy
from agenthome.sessions.confinement.bubblewrap import Mount
from agenthome.sessions.runtimes import registry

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


def environment(agent: Agent, env: dict[str, str]) -> dict[str, str]:
    env = env | _OWN_CACHES | {"TMPDIR": "/tmp"}
    env.pop("SSH_AUTH_SOCK", None)
    if agent.context.settings.sandbox.network:  # Otherwise only the user's caches have packages.
        env |= _OWN_PACKAGE_CACHES
    return env


def mounts(agent: Agent, command: Command, runtimes_own: Iterable[Mount]) -> Iterator[Mount]:
    """What the agent can see and write."""
    yield from _machine(command)
    yield from _hidden(agent, (f"~/{name}" for name in _CREDENTIALS.split()))
    for runtime in map(registry.built_in, registry.WITH_ADAPTER):
        yield from _hidden(agent, runtime.state)
    yield from runtimes_own
    yield from bubblewrap.mounts_for(policy.for_delivering(agent))
    if agent.has_worktree:
        yield from _repo(agent)
    yield from _team(agent)
    yield from bubblewrap.mounts_for(policy.from_settings(agent))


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


def _team(agent: Agent) -> Iterator[Mount]:
    with suppress(OSError):  # A folder must exist to be hidden, and later homes will go in it.
        agent.context.homes.mkdir(parents=True, exist_ok=True)
    others = [other.home for other in agent.context.agents() if other.home != agent.home]
    yield from (Mount("hide", path) for path in (agent.context.homes, *others, agent.store))
    for other in agent.context.agents():
        if other.has_worktree_here and other.id != agent.id:
            with suppress(OSError):
                checkpoint_store.folder(other).mkdir(mode=0o700, exist_ok=True)
            yield Mount("hide", checkpoint_store.folder(other))
    (agent.store / "tasks").mkdir(exist_ok=True)  # A task may be assigned while the agent runs.
    visible = ("agents", "bin", "guard", "python", "tasks")
    yield from (Mount("read", agent.store / name) for name in visible)
    # The lead's hooks run what is in the real cache as shell code.
    yield Mount("private", generated_files.cache_folder(agent.context))
    agent.inbox.mkdir(parents=True, exist_ok=True)
    yield from (Mount("read", agent.state_folder), Mount("write", agent.inbox))


def _repo(agent: Agent) -> Iterator[Mount]:
    if main := agent.context.main_checkout:
        yield from (Mount("hide", path) for path in _env_files(main))
    if policy.only_commits(agent):
        yield Mount("read", agent.context.root)
        yield from git_view.mounts(agent.context.common, "hide")


def _env_files(main: Path) -> list[Path]:
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "-z")
    ignored = git(main, *listing, "--", ":(glob)**/.env*", ":(glob)**/*.env")
    return [path for name in ignored.fields if (path := (main / name).resolve()).is_file()]


def _hidden(agent: Agent, names: Iterable[str]) -> Iterator[Mount]:
    return (Mount("hide", path) for path in policy.named(names, agent.context.root))
