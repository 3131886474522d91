"""Putting our own sandbox around a command. If that cannot be done, the command does not run."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from agenthome.errors import RefusedError, without_credentials
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.project import trust
from agenthome.project.agent import Agent
from agenthome.results.agents import Command
from agenthome.sessions.confinement import bubblewrap, policy, relay, seatbelt, strict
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
    own += [Mount("write", agent.inbox), Mount("write", relay.folder(agent))]
    own += bubblewrap.mounts_for(policy.control_sockets(agent, command.env))
    return _limited(agent, command, own, is_apart=True)


def around_check(agent: Agent, command: Command) -> Command:
    """For a check or a hook that runs the agent's code."""
    if agent.record.sandbox:
        return _strict(agent, command, [])
    more = []
    if agent.record.slot == MERGE_CHECK_SLOT:  # Its `setup` may install hooks, which nothing needs.
        more.append(Mount("private", agent.context.common / "hooks"))
    return _limited(agent, command, more, is_apart=False)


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
    require_bubblewrap(agent)
    mounts = strict.mounts(agent, command, more)
    has_network = agent.context.settings.sandbox.network
    prefix = bubblewrap.prefix(mounts, command.cwd, has_network=has_network, is_apart=True)
    return _tested(agent, prefix, command, strict.environment(agent, command.env))


def _limited(agent: Agent, command: Command, more: list[Mount], *, is_apart: bool) -> Command:
    """Limit what a command can write. It keeps the network, and the machine's sockets."""
    paths, common = policy.for_agent(agent).paths, agent.context.common
    has_network = agent.context.settings.sandbox.network
    needs_lock = agent.has_worktree and not policy.shared_checkout(agent)
    if policy.IS_MACOS:
        extra: Paths = {m.path: "write" for m in more if m.kind == "write"}
        extra |= {common / "packed-refs.lock": "write"} if needs_lock else {}
        prefix = seatbelt.prefix(paths | extra, has_network=has_network)
    else:
        require_bubblewrap(agent)
        mounts = bubblewrap.mounts_for(paths)
        if needs_lock:
            second_view = agent.store / "second-view"
            second_view.mkdir(exist_ok=True)
            mounts += bubblewrap.git_dir_for_commits(common, second_view)
        prefix = bubblewrap.prefix(
            mounts + more, command.cwd, has_network=has_network, is_apart=is_apart
        )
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
