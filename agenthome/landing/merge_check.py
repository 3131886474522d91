"""Running `land.check` on a merge, in a temporary worktree.

The worktree is outside every checkout, because Node, uv and Cargo search parent folders. Inside
the main checkout they would find main's dependencies, and test main's code instead of the merge.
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
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.process import compose, daemons, ports, project_hooks
from agenthome.progress import Event
from agenthome.results.tasks import CheckRun
from agenthome.state import agents, identity, locate
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files, trash
from agenthome.workspace import kept_dependencies, worktree, worktreeinclude
from agenthome.workspace.kept_dependencies import Installed, Kept, folder_prefix


def run(
    context: Context, agent: Record, commit: str, check: str, logs: Path, *, keep: bool = True
) -> None:
    """Run `setup`, then `check`. Each step's log is `logs` with the step's name added.

    The caller holds the land lock, so only one runs at a time.
    """
    used_ports = {record.port for record in agents.readable(context.store)}
    # Dependencies are code, so a confined check shares none with the others.
    shares = not agent.sandbox and keep
    kept = kept_dependencies.take(context) if shares else None
    temp_agent = replace(
        _temporary_agent(context, agent, kept.home if kept else _new_home(context)),
        port=ports.allocate(context.store, used_ports),
    )
    hooks = {hook: hook.read_bytes() for hook in context.common.glob("hooks/*") if hook.is_file()}
    installed = None
    try:
        _prepare(context, temp_agent, commit)
        if shares:
            installed = _set_up(context, agent, temp_agent, kept, logs)
        else:
            setup = project_hooks.command(context, "setup")
            _run_step(context, agent, temp_agent, "setup", setup, logs)
        _run_step(context, agent, temp_agent, "land.check", check, logs)
    finally:
        if worktree.belongs_to_slot(context, temp_agent.slot, temp_agent.worktree):
            with suppress(AgenthomeError):
                project_hooks.run(context, temp_agent, "teardown", "")
        _undo_hook_installs(context, temp_agent, hooks)
        if installed:
            daemons.stop(context, temp_agent)
            with suppress(OSError):  # The next land then installs them again.
                kept_dependencies.keep(context, temp_agent.worktree, installed)
        clean_up(context, agent)


def _set_up(
    context: Context, agent: Record, temp_agent: Record, kept: Kept | None, logs: Path
) -> Installed | None:
    """Run `setup`, unless the last check's dependencies can stand in for it."""
    folder, setup = temp_agent.worktree, project_hooks.command(context, "setup")
    plan = kept_dependencies.plan(context, folder)
    if plan and kept and (installed := kept_dependencies.put_back(kept, folder, plan)):
        context.note("setup is skipped: the dependencies from the last check still fit", agent.name)
        return installed
    _run_step(context, agent, temp_agent, "setup", setup, logs)
    return kept_dependencies.after_setup(folder, plan) if plan else None


def _undo_hook_installs(context: Context, temp_agent: Record, before: dict[Path, bytes]) -> None:
    """Undo any change that made the repo's hooks depend on the temporary worktree.

    `pre-commit install` in `setup` does that, and the worktree is about to be removed.
    """
    for hook in context.common.glob("hooks/*"):
        if os.fsencode(temp_agent.home) in (files.read(hook) or b""):
            if hook in before:
                files.write(hook, before[hook], 0o777)
                moved = hook.with_suffix(".legacy")  # pre-commit kept the old hook under this name.
                if moved not in before and files.read(moved) == before[hook]:
                    moved.unlink()
            else:
                hook.unlink()


def clean_up(context: Context, agent: Record) -> None:
    """Remove the check's worktree, or one that a killed land left. Kept dependencies stay."""
    leftovers = [
        home
        for parent in _parent_folders(context)
        for home in parent.glob(f"{folder_prefix(context)}*")
    ]
    homes = [home for home in dict.fromkeys(leftovers) if home.lstat().st_uid == os.getuid()]
    git_dir = context.git_dir(MERGE_CHECK_SLOT)
    registered = (layout.read_pointer(git_dir / "gitdir") or git_dir).parents[1]
    if locate.fingerprint(context.store) in registered.name and registered not in homes:
        homes.append(registered)  # It was made with another temp folder, or has been deleted.
    elif not homes and git_dir.exists():
        worktree.remove(context, MERGE_CHECK_SLOT, git_dir / "worktree", folder=False)
    kept = kept_dependencies.load(context)
    for temp_agent in (_temporary_agent(context, agent, home) for home in homes):
        daemons.stop(context, temp_agent)
        worktree.remove(context, MERGE_CHECK_SLOT, temp_agent.worktree)
        is_kept = kept and kept.home == temp_agent.home
        unkept = [
            path for path in temp_agent.home.glob("*") if path.name != kept_dependencies.FOLDER
        ]
        for path in unkept if is_kept else [temp_agent.home]:
            trash.discard(context.store, path)
        trash.empty(context.store)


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


def _temporary_agent(context: Context, agent: Record, home: Path) -> Record:
    """A copy of the agent under another name, so that hooks do not affect the real one."""
    return replace(
        agent,
        id=f"landing-{locate.fingerprint(context.store)}",
        name="landing",
        home=home,
        slot=MERGE_CHECK_SLOT,
        branch=context.main_branch,
        tracks_main=False,
        host=None,
    )


def _prepare(context: Context, temp_agent: Record, commit: str) -> None:
    context.emit(Event("step", "check out the merge"))
    fence.build(temp_agent.home)
    compose.name_project(context, temp_agent)
    worktree.check_out_detached(
        context, MERGE_CHECK_SLOT, temp_agent.worktree, commit, sparse=False
    )
    install.give_own_config(context, temp_agent)
    worktree.fill_submodules(context, temp_agent)
    if worktreeinclude.patterns(context):
        worktreeinclude.copy(context, temp_agent)


def _run_step(
    context: Context, agent: Record, temp_agent: Record, name: str, script: str, logs: Path
) -> None:
    if not script:
        return
    context.emit(Event("step", f"run {name}", agent.name))
    log = logs.with_name(f"{logs.name}-{name}.log")
    outcome = project_hooks.run_script(context, temp_agent, name, script, temp_agent.worktree, log)
    if not outcome.ok:
        raise CheckError(
            "check_failed",
            f"with {agent.name}'s work merged, {name} {outcome.exit_description}",
            f"Main is unchanged. Run `agenthome sync {agent.name}`, "
            f"and ask {agent.name} to fix the failure.",
            step=name,
            log=log,
            output="\n".join(outcome.tail[-20:]),
            check=CheckRun(
                script, False, outcome.status, round(outcome.seconds, 2), log, outcome.tail
            ),
        )
