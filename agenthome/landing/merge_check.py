"""Running `land.check` on a merge, in a worktree made for that and then removed.

The worktree is outside every checkout. Node, uv and Cargo search the folders above them, and
inside the main checkout they would find main's dependencies and pass on main's code.
"""

import os
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import platformdirs

from agenthome.errors import AgenthomeError, CheckError, RefusedError
from agenthome.git import layout
from agenthome.guard import fence, install
from agenthome.guard.contents import MERGE_CHECK_SLOT
from agenthome.process import daemons, ports, project_hooks
from agenthome.progress import Event
from agenthome.state import agents, locate
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files, trash
from agenthome.workspace import worktree, worktreeinclude


def run(context: Context, agent: Record, commit: str) -> None:
    """The caller holds the land lock, so there is one check at a time."""
    taken = {record.port for record in agents.readable(context.store)}
    stand_in = replace(
        _stand_in_agent(context, agent, _new_home(context)),
        port=ports.allocate(context.store, taken),
    )
    hooks = {hook: hook.read_bytes() for hook in context.common.glob("hooks/*") if hook.is_file()}
    try:
        _prepare(context, stand_in, commit)
        _run_step(context, agent, stand_in, "setup", project_hooks.command(context, "setup"))
        _run_step(context, agent, stand_in, "land.check", context.settings.land.check)
    finally:
        if worktree.is_ours(context, stand_in.slot, stand_in.worktree):
            with suppress(AgenthomeError):
                project_hooks.run(context, stand_in, "teardown", "")
        _undo_hook_installs(context, stand_in, hooks)
        clean_up(context, agent)


def _undo_hook_installs(context: Context, stand_in: Record, before: dict[Path, bytes]) -> None:
    """`pre-commit install` in `setup` points the repo's hooks at a worktree that is about to go."""
    for hook in context.common.glob("hooks/*"):
        if os.fsencode(stand_in.home) in (files.read(hook) or b""):
            if hook in before:
                files.write(hook, before[hook], 0o777)
            else:
                hook.unlink()


def clean_up(context: Context, agent: Record) -> None:
    """Remove the check's worktree, or one that a killed land left."""
    left = [home for parent in _parents() for home in parent.glob(f"{_name(context)}-*")]
    homes = [home for home in left if home.lstat().st_uid == os.getuid()]
    # The first release made the worktree beside the agents' homes.
    old_home = context.homes / f".landing-{locate.fingerprint(context.store)}"
    if old_home.exists() or (
        not homes and (context.common / "worktrees" / MERGE_CHECK_SLOT).exists()
    ):
        homes.append(old_home)
    for stand_in in (_stand_in_agent(context, agent, home) for home in homes):
        daemons.stop(context, stand_in)
        worktree.remove(context, MERGE_CHECK_SLOT, stand_in.worktree)
        trash.discard(context.store, stand_in.home)
        trash.empty(context.store)


def _name(context: Context) -> str:
    return f"agenthome-landing-{locate.fingerprint(context.store)}"


def _parents() -> list[Path]:
    """Where the worktree may go, the best first. The temporary folder is often a small one."""
    return [
        locate.real_path(platformdirs.user_cache_path("agenthome")),
        locate.real_path(tempfile.gettempdir()),
    ]


def _new_home(context: Context) -> Path:
    ours = [context.root, *layout.linked_worktrees(context.common).values()]
    outside = [parent for parent in _parents() if not any(map(parent.is_relative_to, ours))]
    for parent in sorted(outside, key=_is_inside_a_project):
        with suppress(OSError):
            parent.mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix=f"{_name(context)}-", dir=parent))
    raise RefusedError(
        "no_place_for_check",
        "land.check needs a folder outside this repo's checkouts, and none can be written",
        "Set XDG_CACHE_HOME or TMPDIR to such a folder.",
    )


def _is_inside_a_project(folder: Path) -> bool:
    signs = (".git", "node_modules", ".venv")
    return any(
        os.path.lexists(above / sign) for above in (folder, *folder.parents) for sign in signs
    )


def _stand_in_agent(context: Context, agent: Record, home: Path) -> Record:
    """A stand-in agent, with a name of its own so that hooks leave the real one's things alone."""
    return replace(
        agent,
        id=f"landing-{locate.fingerprint(context.store)}",
        name="landing",
        home=home,
        slot=MERGE_CHECK_SLOT,
        branch=context.main_branch,
        tracks_main=False,
    )


def _prepare(context: Context, stand_in: Record, commit: str) -> None:
    context.emit(Event("step", "check out the merge"))
    fence.build(stand_in.home)
    worktree.check_out_detached(context, MERGE_CHECK_SLOT, stand_in.worktree, commit, sparse=False)
    install.give_own_config(context, stand_in)
    worktree.fill_submodules(context, stand_in)
    if worktreeinclude.patterns(context):
        worktreeinclude.copy(context, stand_in)


def _run_step(context: Context, agent: Record, stand_in: Record, name: str, script: str) -> None:
    if not script:
        return
    context.emit(Event("step", f"run {name}", agent.name))
    log = context.state(agent) / "logs" / f"landing-{name}.log"
    outcome = project_hooks.run_script(context, stand_in, name, script, stand_in.worktree, log)
    if not outcome.ok:
        raise CheckError(
            "check_failed",
            f"with {agent.name}'s work merged, {name} {outcome.ending}",
            f"Main is unchanged. Run `agenthome sync {agent.name}`, and ask {agent.name} to fix the failure.",
            log=log,
            output="\n".join(outcome.tail[-20:]),
        )
