"""Putting our own sandbox around a command. If that cannot be done, the command does not run."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from agenthome.errors import RefusedError, without_credentials
from agenthome.git.runner import git
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.results.agents import Command
from agenthome.sessions.confinement import bubblewrap, git_view, policy, relay, seatbelt, strict
from agenthome.sessions.confinement.bubblewrap import Mount
from agenthome.sessions.confinement.policy import Paths
from agenthome.sessions.runtimes import base, registry
from agenthome.sessions.runtimes.base import Runtime
from agenthome.util import commands

HINT = "It ran in a sandbox. If it must write elsewhere, list the path in `write` under [sandbox]."

_PROBE_SECONDS = 30
_TRY_A_WRITE = ("/bin/sh", "-c", '(: > "$1") 2>/dev/null; :', "sh")


def holds_code_of(agent: Agent) -> bool:
    """Whether checks and hooks that run this agent's code do so in a sandbox."""
    record = agent.record
    return record.sandbox or (
        record.ran_confined and registry.confines(agent.context, record.runtime)
    )


def around_runtime(agent: Agent, runtime: Runtime, command: Command) -> Command:
    own = list(_runtime_state(agent, runtime))
    if agent.record.sandbox:
        return _strict(agent, command, own)
    paths = policy.control_sockets(agent, command.env)
    paths |= dict.fromkeys((agent.inbox, relay.folder(agent)), "write")
    if policy.IS_MACOS:
        return _with_seatbelt(agent, command, paths | {mount.path: "write" for mount in own})
    mounts = [*_limits(agent, "hide"), *own, *bubblewrap.mounts_for(paths)]
    prefix = _with_network_setting(agent, mounts, command.cwd, is_apart=True)
    return _tested(agent, bubblewrap.passing_signals(prefix), command, command.env)


def around_check(agent: Agent, command: Command) -> Command:
    """For a check or a hook that runs the agent's code. It keeps the machine's sockets."""
    if agent.record.sandbox:
        return _strict(agent, command, [])
    if policy.IS_MACOS:
        return _with_seatbelt(agent, command, {})
    mounts, home = _limits(agent, "private"), Path.home().resolve()
    if Mount("read", home) in mounts and _needs_room_in_home(agent):
        mounts.remove(Mount("read", home))
        mounts = bubblewrap.discarding_new_entries(home, "read") + mounts
    if policy.only_commits(agent):  # A `setup` may install hooks or change git's config.
        common = agent.context.common
        mounts += git_view.copy_of_config(common, agent.state_folder / "git-config/check")
        mounts.append(Mount("private", common / "hooks", common))
    return _tested(agent, _with_network_setting(agent, mounts, command.cwd), command, command.env)


def _needs_room_in_home(agent: Agent) -> bool:
    """Older versions of nyc and tap make a scratch folder in `~`, and no setting moves it."""
    if not agent.has_worktree:
        return False
    search = ("grep", "-qE", '"(nyc|tap)" *:', agent.checkout.base, "--", ":(glob)**/package.json")
    return git(agent.repo, *search, check=False).ok


def git_view_prefix(agent: Agent, cwd: Path) -> list[str] | None:
    """Words that give a runtime the `git_view`, and limit nothing else.

    Its own sandbox would have to open the real git dir, and would put files there. None where that
    cannot be helped, as when one sandbox may not start inside another.
    """
    if policy.IS_MACOS or not policy.only_commits(agent):
        return None
    policy.for_delivering(agent)  # The view has only the folders that exist by now.
    mounts = [Mount("write", Path("/")), *git_view.room_for_real("write")]
    mounts += git_view.mounts(agent.context.common, "private")
    # Claude Code mounts the config again for each command, which fails once git has replaced it.
    mounts += git_view.copy_of_config(
        agent.context.common, agent.state_folder / "git-config/launch"
    )
    mounts += [Mount("write", agent.store), Mount("write", agent.checkout.git_dir)]
    # Claude Code renames any new link in the git dir, and warns its model. Retired homes have some.
    (agent.store / "trash").mkdir(exist_ok=True)
    mounts.append(Mount("hide", agent.store / "trash"))
    prefix = bubblewrap.prefix(mounts, cwd)
    inner = bubblewrap.prefix([], cwd, has_network=False, is_apart=True)
    return None if why_not_read_only([*prefix, *inner]) else bubblewrap.passing_signals(prefix)


def why_unavailable(programs: Sequence[str] = ()) -> str | None:
    """`programs` are those that Linux needs as well."""
    if policy.IS_MACOS:
        return why_not_read_only(seatbelt.prefix({}, has_network=False))
    missing = [name for name in ("bwrap", *programs) if not shutil.which(name)]
    if missing:
        return f"{' and '.join(missing)} cannot be found"
    return why_not_read_only(bubblewrap.prefix([], Path("/"), has_network=False, is_apart=True))


def why_not_read_only(prefix: Sequence[str], env: Mapping[str, str] | None = None) -> str | None:
    """Try a write in a sandbox that should refuse it."""
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "written")
        argv = (*prefix, *_TRY_A_WRITE, str(target))
        tried = commands.run(argv, cwd=Path(folder), env=env, timeout=_PROBE_SECONDS)
        if target.exists():
            return "the sandbox let a write through"
    return None if tried.ok else f"the sandbox cannot start: {tried.error_text}"


def remedy(runtime: str, programs: Sequence[str] = ()) -> str:
    """What to install, and the setting that does without."""
    without = f"To go without, set `confine = false` under [runtimes.{runtime}]."
    return without if policy.IS_MACOS else f"{_how_to_install(programs)} {without}"


def unavailable(agent: Agent, why: str, programs: Sequence[str] = ()) -> RefusedError:
    hint = remedy(agent.record.runtime, programs)
    if agent.record.sandbox:
        hint = f"--sandbox needs Linux. {_how_to_install(())} Nothing was run."
    message = f"{agent.name} must run in a sandbox, and {agent.context.masked(why)}"
    return RefusedError("sandbox_unavailable", message, hint)


def _how_to_install(programs: Sequence[str]) -> str:
    packages = " and ".join(("bubblewrap", *programs))
    return f"Install {packages}, and check that user namespaces are switched on."


def require_bubblewrap(agent: Agent) -> None:
    if not shutil.which("bwrap"):
        raise unavailable(agent, "bubblewrap (bwrap) was not found")


def _strict(agent: Agent, command: Command, more: list[Mount]) -> Command:
    trust.require(agent.context, "sandbox")
    mounts = strict.mounts(agent, command, more)
    prefix = _with_network_setting(agent, mounts, command.cwd, is_apart=True)
    prefix = bubblewrap.passing_signals(prefix)
    return _tested(agent, prefix, command, strict.environment(agent, command.env))


def _limits(agent: Agent, top_of_git_dir: Literal["hide", "private"]) -> list[Mount]:
    mounts = bubblewrap.mounts_for(policy.for_agent(agent).paths)
    if policy.only_commits(agent):
        mounts += git_view.room_for_real("read")
        mounts += git_view.mounts(agent.context.common, top_of_git_dir)
    return mounts


def _with_network_setting(
    agent: Agent, mounts: Iterable[Mount], cwd: Path, *, is_apart: bool = False
) -> list[str]:
    require_bubblewrap(agent)
    has_network = agent.context.settings.sandbox.network
    return bubblewrap.prefix(mounts, cwd, has_network=has_network, is_apart=is_apart)


def _with_seatbelt(agent: Agent, command: Command, more: Paths) -> Command:
    paths = policy.for_agent(agent).paths | more
    if policy.only_commits(agent):
        paths[agent.context.common / "packed-refs.lock"] = "write"
    prefix = seatbelt.prefix(paths, has_network=agent.context.settings.sandbox.network)
    return _tested(agent, prefix, command, command.env)


def _tested(agent: Agent, prefix: list[str], command: Command, env: dict[str, str]) -> Command:
    """Start the sandbox once, or its own failure would look like the command's."""
    env = env | policy.variables(env)
    argv = (*prefix, "/bin/sh", "-c", ":")
    probe = commands.run(argv, cwd=command.cwd, env=env, timeout=_PROBE_SECONDS)
    if not probe.ok:
        raise unavailable(agent, f"that cannot start: {without_credentials(probe.error_text)}")
    return Command((*prefix, *command.argv), command.cwd, env)


def _runtime_state(agent: Agent, runtime: Runtime) -> Iterator[Mount]:
    root = agent.context.root
    for name in runtime.state:
        for path in policy.named([name], root):
            if name.endswith("/"):
                path.mkdir(parents=True, exist_ok=True)
            yield Mount("write", path)
    own = base.private_state(agent)
    for path in policy.named(runtime.private_state, root):
        for folder in (path, own):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        yield Mount("write", path, own)
