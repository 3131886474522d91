"""Running `land.check` on a merge, in a temporary worktree.

The worktree is outside every checkout, because Node, uv and Cargo search parent folders. Inside
the main checkout they would find main's dependencies, and test main's code instead of the merge.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from agenthome.agents.workspace import kept_dependencies, worktree, worktreeinclude
from agenthome.agents.workspace.kept_dependencies import Installed, Kept, folder_prefix
from agenthome.errors import AgenthomeError, CheckError, RefusedError
from agenthome.git import layout
from agenthome.guard import fence, install
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity
from agenthome.results.progress import Event
from agenthome.results.tasks import CheckRun
from agenthome.sessions.process import compose, daemons, ports, project_hooks
from agenthome.util import files, trash


def run(agent: Agent, commit: str, check: str, logs: Path, *, keep: bool = True) -> None:
    """Run `setup`, then `check`. Each step's log is `logs` with the step's name added.

    The caller holds the land lock, so only one runs at a time.
    """
    used_ports = {agent.record.port for agent in agent.context.agents()}
    # Dependencies are code, so a confined check shares none with the others.
    shares = not agent.record.sandbox and keep
    kept = kept_dependencies.take(agent.context) if shares else None
    temp_agent = _temporary_agent(agent, kept.home if kept else _new_home(agent.context)).replace(
        port=ports.allocate(agent.store, used_ports),
    )
    hooks = {
        hook: hook.read_bytes() for hook in agent.context.common.glob("hooks/*") if hook.is_file()
    }
    installed = None
    try:
        _prepare(temp_agent, commit)
        if shares:
            installed = _set_up(agent, temp_agent, kept, logs)
        else:
            setup = project_hooks.command(agent.context, "setup")
            _run_step(agent, temp_agent, "setup", setup, logs)
        _run_step(agent, temp_agent, "land.check", check, logs)
    finally:
        if worktree.belongs_to_slot(agent.context, temp_agent.record.slot, temp_agent.worktree):
            with suppress(AgenthomeError):
                project_hooks.run(temp_agent, "teardown", "")
        _undo_hook_installs(temp_agent, hooks)
        if installed:
            daemons.stop(temp_agent)
            with suppress(OSError):  # The next land then installs them again.
                kept_dependencies.keep(agent.context, temp_agent.worktree, installed)
        clean_up(agent)


def _set_up(agent: Agent, temp_agent: Agent, kept: Kept | None, logs: Path) -> Installed | None:
    """Run `setup`, unless the last check's dependencies can stand in for it."""
    folder, setup = temp_agent.worktree, project_hooks.command(agent.context, "setup")
    plan = kept_dependencies.plan(agent.context, folder)
    if plan and kept and (installed := kept_dependencies.put_back(kept, folder, plan)):
        agent.note("setup is skipped: the dependencies from the last check still fit")
        return installed
    _run_step(agent, temp_agent, "setup", setup, logs)
    return kept_dependencies.after_setup(folder, plan) if plan else None


def _undo_hook_installs(temp_agent: Agent, before: dict[Path, bytes]) -> None:
    """Undo any change that made the repo's hooks depend on the temporary worktree.

    `pre-commit install` in `setup` does that, and the worktree is about to be removed.
    """
    for hook in temp_agent.context.common.glob("hooks/*"):
        if os.fsencode(temp_agent.home) in (files.read(hook) or b""):
            if hook in before:
                files.write(hook, before[hook], 0o777)
                moved = hook.with_suffix(".legacy")  # pre-commit kept the old hook under this name.
                if moved not in before and files.read(moved) == before[hook]:
                    moved.unlink()
            else:
                hook.unlink()


def clean_up(agent: Agent) -> None:
    """Remove the check's worktree, or one that a killed land left. Kept dependencies stay."""
    leftovers = [
        home
        for parent in _parent_folders(agent.context)
        for home in parent.glob(f"{folder_prefix(agent.context)}*")
    ]
    homes = [home for home in dict.fromkeys(leftovers) if home.lstat().st_uid == os.getuid()]
    git_dir = agent.context.git_dir(MERGE_CHECK_SLOT)
    registered = (layout.read_pointer(git_dir / "gitdir") or git_dir).parents[1]
    if locate.fingerprint(agent.store) in registered.name and registered not in homes:
        homes.append(registered)  # It was made with another temp folder, or has been deleted.
    elif not homes and git_dir.exists():
        worktree.remove(agent.context, MERGE_CHECK_SLOT, git_dir / "worktree", folder=False)
    kept = kept_dependencies.load(agent.context)
    for temp_agent in (_temporary_agent(agent, home) for home in homes):
        daemons.stop(temp_agent)
        worktree.remove(agent.context, MERGE_CHECK_SLOT, temp_agent.worktree)
        is_kept = kept and kept.home == temp_agent.home
        unkept = [
            path for path in temp_agent.home.glob("*") if path.name != kept_dependencies.FOLDER
        ]
        for path in unkept if is_kept else [temp_agent.home]:
            trash.discard(agent.store, path)
        trash.empty(agent.store)


def _parent_folders(context: Context) -> list[Path]:
    """Where the worktree may go. The temp folder comes last, since it is often small."""
    return [
        locate.real_path(platformdirs.user_cache_path("agenthome")),
        *([context.homes] if (context.homes / identity.FOLDER).is_dir() else []),
        locate.real_path(tempfile.gettempdir()),
    ]


def _new_home(context: Context) -> Path:
    checkouts = [context.root, *layout.linked_worktrees(context.common).values()]
    outside = [
        parent
        for parent in _parent_folders(context)
        if not any(map(parent.is_relative_to, checkouts))
    ]
    for parent in sorted(
        outside, key=lambda folder: (_is_inside_a_project(folder), _is_hidden(folder))
    ):
        with suppress(OSError):
            parent.mkdir(parents=True, exist_ok=True)
            return Path(tempfile.mkdtemp(prefix=folder_prefix(context), dir=parent))
    raise RefusedError(
        "no_place_for_check",
        "land.check needs a folder outside this repo's checkouts, but found no writable one",
        "Set XDG_CACHE_HOME or TMPDIR to such a folder.",
    )


def _is_hidden(folder: Path) -> bool:
    """Globs and web servers skip a path with a dot folder in it, so tests can fail in `.cache`."""
    return any(name.startswith(".") for name in folder.parts)


def _is_inside_a_project(folder: Path) -> bool:
    markers = (".git", "node_modules", ".venv")
    folders = (folder, *folder.parents)
    return any(os.path.lexists(parent / marker) for parent in folders for marker in markers)


def _temporary_agent(agent: Agent, home: Path) -> Agent:
    """A copy of the agent under another name, so that hooks do not affect the real one."""
    return agent.replace(
        id=f"landing-{locate.fingerprint(agent.store)}",
        name="landing",
        home=home,
        slot=MERGE_CHECK_SLOT,
        branch=agent.context.main_branch,
        tracks_main=False,
        host=None,
    )


def _prepare(temp_agent: Agent, commit: str) -> None:
    temp_agent.context.emit(Event("step", "check out the merge"))
    fence.build(temp_agent.home)
    compose.name_project(temp_agent)
    worktree.check_out_detached(
        temp_agent.context, MERGE_CHECK_SLOT, temp_agent.worktree, commit, sparse=False
    )
    install.give_own_config(temp_agent)
    worktree.fill_submodules(temp_agent)
    if worktreeinclude.patterns(temp_agent.context):
        worktreeinclude.copy(temp_agent)


def _run_step(agent: Agent, temp_agent: Agent, name: str, script: str, logs: Path) -> None:
    if not script:
        return
    agent.announce(f"run {name}")
    log = logs.with_name(f"{logs.name}-{name}.log")
    outcome = project_hooks.run_script(temp_agent, name, script, temp_agent.worktree, log)
    if not outcome.ok:
        raise CheckError(
            "check_failed",
            f"with {agent.name}'s work merged, {name} {outcome.ending}",
            f"Run `agenthome sync {agent.name}`, and ask {agent.name} to fix the failure.",
            step=name,
            log=log,
            output="\n".join(outcome.tail[-20:]),
            check=CheckRun(
                script, False, outcome.status, round(outcome.seconds, 2), log, outcome.tail
            ),
        )
