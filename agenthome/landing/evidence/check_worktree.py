"""The temporary worktree in which `setup` and `land.check` run on a merge.

The worktree is outside every checkout, because Node, uv and Cargo search parent folders. Inside
the main checkout they would find main's dependencies, and test main's code instead of the merge.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from agenthome.agents.workspace import included, kept_dependencies, worktree
from agenthome.errors import AgenthomeError, RefusedError
from agenthome.git import layout
from agenthome.guard import fence, install
from agenthome.guard.generated_files import MERGE_CHECK_SLOT
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.site import at_site
from agenthome.project.store import identity, locks
from agenthome.results.progress import Event
from agenthome.results.tasks import CheckRun
from agenthome.sessions.process import environment, ports, project_hooks, tracking
from agenthome.util import files, trash
from agenthome.util.value import Value


class FailedStep(Value):
    name: str
    ending: str
    run: CheckRun
    end_of_log: bytes


def log_path(agent: Agent, label: str, step: str) -> Path:
    return agent.state_folder / "logs" / f"{label}-{step}.log"


@at_site
def run(agent: Agent, commit: str, check: str, label: str, keep: bool) -> FailedStep | None:
    """Run `setup`, then `check`. With `keep`, dependencies pass from one check to the next."""
    context = agent.context

    def run_step(name: str, script: str) -> FailedStep | None:
        if not script:
            return None
        agent.announce(f"run {name}")
        log = log_path(agent, label, name)
        ran = project_hooks.run_script(checker, name, script, checker.worktree, log)
        if ran.ok:
            return None
        check_run = ran.as_check(script, log)
        return FailedStep(name, ran.ending, check_run, log.read_bytes())

    # The check of an earlier call may still be running, if its link was cut.
    with locks.held(context, "check", f"checking {agent.name}", locks.time_for_a_land(context)):
        clean_up(agent)
        kept = kept_dependencies.take(context) if keep else None
        port = ports.allocate(agent.store, context.agents())
        checker = _checker(agent, kept.home if kept else _new_home(context)).replace(port=port)
        hooks = {h: h.read_bytes() for h in context.common.glob("hooks/*") if h.is_file()}
        installed = None
        try:
            _check_out(checker, commit)
            plan = kept_dependencies.plan(context, checker.worktree) if keep else None
            if plan and kept:
                installed = kept_dependencies.put_back(kept, checker.worktree, plan)
            if installed:
                agent.note("setup is skipped: the dependencies from the last check still fit")
            elif failed := run_step("setup", project_hooks.command(context, "setup")):
                return failed
            elif plan:
                installed = kept_dependencies.after_setup(checker.worktree, plan)
            return run_step("land.check", check)
        finally:
            if worktree.belongs_to_slot(context, MERGE_CHECK_SLOT, checker.worktree):
                with suppress(AgenthomeError):
                    project_hooks.run(checker, "teardown", "")
            _undo_hook_installs(checker, hooks)
            if installed:
                tracking.stop(checker)
                with suppress(OSError):  # The next land then installs them again.
                    kept_dependencies.keep(context, checker.worktree, installed)
            clean_up(agent)


def clean_up(agent: Agent) -> None:
    """Remove the check's worktree, or one that a killed land left. Kept dependencies stay."""
    context, prefix = agent.context, kept_dependencies.folder_prefix(agent.context)
    found = (home for parent in _parent_folders(context) for home in parent.glob(f"{prefix}*"))
    homes = {home for home in found if home.lstat().st_uid == os.getuid()}
    git_dir = context.git_dir(MERGE_CHECK_SLOT)
    registered = (layout.read_pointer(git_dir / "gitdir") or git_dir).parents[1]
    if registered.name.startswith(prefix):
        homes.add(registered)  # It may have been made with another temp folder, or been deleted.
    elif not homes and git_dir.exists():
        worktree.remove(context, MERGE_CHECK_SLOT, git_dir / "worktree", folder=False)
    kept = kept_dependencies.load(context)
    for home in homes:
        checker = _checker(agent, home)
        tracking.stop(checker)
        worktree.remove(context, MERGE_CHECK_SLOT, checker.worktree)
        unkept = [path for path in home.glob("*") if path.name != kept_dependencies.FOLDER]
        for path in unkept if kept and kept.home == home else [home]:
            trash.discard(agent.store, path)
        trash.empty(agent.store)


def _checker(agent: Agent, home: Path) -> Agent:
    """A copy of the agent under another name, so that hooks do not affect the real one."""
    return agent.replace(
        id=f"landing-{locate.fingerprint(agent.store)}",
        name="landing",
        home=home,
        slot=MERGE_CHECK_SLOT,
        branch=agent.target_branch,
        tracks_main=False,
        host=None,
    )


def _check_out(checker: Agent, commit: str) -> None:
    context = checker.context
    context.emit(Event("step", "check out the merge"))
    fence.build(checker.home)
    environment.name_compose_project(checker)
    worktree.check_out_detached(context, MERGE_CHECK_SLOT, checker.worktree, commit, sparse=False)
    install.give_own_config(checker)
    worktree.fill_submodules(checker)
    if included.patterns(context):
        included.copy(checker)


def _undo_hook_installs(checker: Agent, before: dict[Path, bytes]) -> None:
    """Undo any change that made the repo's hooks depend on the temporary worktree.

    `pre-commit install` in `setup` does that, and the worktree is about to be removed.
    """
    for hook in checker.context.common.glob("hooks/*"):
        if os.fsencode(checker.home) in (files.read(hook) or b""):
            if hook in before:
                files.write(hook, before[hook], 0o777)
                moved = hook.with_suffix(".legacy")  # pre-commit kept the old hook under this name.
                if moved not in before and files.read(moved) == before[hook]:
                    moved.unlink()
            else:
                hook.unlink()


def _parent_folders(context: Context) -> list[Path]:
    """Where the worktree may go. The temp folder comes last, since it is often small."""
    return [
        locate.real_path(platformdirs.user_cache_path("agenthome")),
        *([context.homes] if (context.homes / identity.FOLDER).is_dir() else []),
        locate.real_path(tempfile.gettempdir()),
    ]


def _new_home(context: Context) -> Path:
    checkouts = [context.root, *layout.linked_worktrees(context.common).values()]
    prefix = kept_dependencies.folder_prefix(context)
    for parent in sorted(_parent_folders(context), key=_drawbacks):
        if not any(map(parent.is_relative_to, checkouts)):
            with suppress(OSError):
                parent.mkdir(parents=True, exist_ok=True)
                return Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
    raise RefusedError(
        "no_place_for_check",
        "land.check needs a folder outside this repo's checkouts, but found no writable one",
        "Set XDG_CACHE_HOME or TMPDIR to such a folder.",
    )


def _drawbacks(folder: Path) -> tuple[bool, bool]:
    """Whether the folder is inside a project, and whether it is hidden.

    Globs and web servers skip a path with a dot folder in it, so tests can fail in `.cache`.
    """
    markers, folders = (".git", "node_modules", ".venv"), (folder, *folder.parents)
    is_in_project = any(os.path.lexists(f / marker) for f in folders for marker in markers)
    return is_in_project, any(name.startswith(".") for name in folder.parts)
