"""Saving a worktree and a home into an archive, and checking that the archive is up to date."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path

from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive, Saved
from agenthome.agents.workspace import home, worktree
from agenthome.errors import FailedError
from agenthome.git import layout, objects, refs, status, trees
from agenthome.git.runner import git, nul_joined
from agenthome.git.status import STRICT_CONFIG, SUBMODULE
from agenthome.guard import fence
from agenthome.project.agent import Agent
from agenthome.project.store import identity, secrets
from agenthome.saving import paused_work, scan, tar
from agenthome.saving.caches import Caches
from agenthome.saving.checkpoints import store as checkpoint_store
from agenthome.saving.scan import Scan
from agenthome.util import files
from agenthome.util.commands import CommandRun

# These files describe how the worktree is registered and locked. They hold no work.
_NOT_IN_GIT_DIR = {"gitdir", "commondir", "locked", "index.lock", "HEAD.lock"}
_PSEUDO_REFS = """
    HEAD ORIG_HEAD MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD REBASE_HEAD BISECT_HEAD AUTO_MERGE
    MERGE_AUTOSTASH
"""
_PER_WORKTREE_REFS = ("refs/bisect", "refs/worktree", "refs/rewritten")
_TRIES = 4

_Save = Callable[[Agent, Archive], Archive]


def worktree_is_present(agent: Agent) -> bool:
    is_registered = worktree.belongs_to_slot(agent.context, agent.record.slot, agent.worktree)
    return is_registered and home.belongs_to_agent(agent)


def check_savable(agent: Agent) -> tuple[str, ...]:
    """Refuse early if something cannot be saved. Returns the paths that a save would drop."""
    if not home.belongs_to_agent(agent):
        return ()
    dropped = []
    if worktree_is_present(agent):
        dropped = _scan_worktree(agent, _git_can_open(agent.checkout.git_dir)).dropped
    return (*(f"worktree/{path}" for path in dropped), *_scan_home(agent).dropped)


def _retrying(save: _Save) -> _Save:
    """Start again if a file changes during the save, which can happen while the agent runs."""

    @wraps(save)
    def save_with_retries(agent: Agent, archive: Archive) -> Archive:
        for _ in range(_TRIES - 1):
            try:
                return save(agent, archive)
            except FailedError as error:
                if error.code != "save_failed":
                    raise
        return save(agent, archive)

    return save_with_retries


@_retrying
def save_worktree(agent: Agent, archive: Archive) -> Archive:
    """Save the worktree and its git dir, or whichever of the two is left."""
    context, git_dir = agent.context, agent.checkout.git_dir
    tip = refs.tip(agent.repo, agent.checkout.branch)
    parts: dict[str, Scan] = {}
    # Scan the git dir before pinning its commits, so that any later commit shows as a change.
    if git_dir.is_dir():
        parts["git"] = scan.scan_folder(git_dir, leave_out=_not_in_git_dir(archive))
    git_can_open = _git_can_open(git_dir)
    if worktree_is_present(agent):
        parts["worktree"] = _scan_worktree(agent, git_can_open)
        pristine = parts["worktree"].pristine
    else:
        pristine = _paths_in_index(git_dir) if git_can_open else []
    pin(context.common, git_dir if git_can_open else None, tip, catalog.REFS + archive.id)
    path = catalog.folder(context, archive.id) / catalog.WORKTREE
    tar.write(path, parts, {"pristine": nul_joined(pristine)})
    archive = archive.replace(
        tip=tip,
        head=refs.resolve(git_dir, "HEAD") if git_can_open else None,
        worktree=_saved(parts["worktree"]) if "worktree" in parts else None,
        git_dir=_saved(parts["git"]) if git_can_open else None,
    )
    return catalog.save(context, catalog.with_tar_size(context, archive, catalog.WORKTREE))


@_retrying
def save_home(agent: Agent, archive: Archive) -> Archive:
    if not home.belongs_to_agent(agent):
        return archive
    scanned = _scan_home(agent)
    tar.write(catalog.folder(agent.context, archive.id) / catalog.HOME, {"home": scanned}, {})
    archive = catalog.with_tar_size(agent.context, archive, catalog.HOME)
    names = tuple(secrets.values(agent.home)) or archive.secrets
    return catalog.save(agent.context, archive.replace(home=_saved(scanned), secrets=names))


def save_local_home(agent: Agent, archive: Archive) -> None:
    """The home that an agent on a host has here. Someone may have put files in it."""
    scanned = _scan_home(agent)
    tar.write(catalog.folder(agent.context, archive.id) / catalog.LOCAL_HOME, {"home": scanned}, {})


def resave_worktree_if_changed(agent: Agent, archive: Archive) -> None:
    """The last check before a deletion: save again if anything has changed since."""

    def is_current(archive: Archive) -> bool:
        caches = Caches(agent.worktree, disposable=agent.context.settings.disposable)
        if not _is_as_saved(agent.worktree, archive.worktree, {".git"}, caches):
            return False
        left_out = _not_in_git_dir(archive)
        git_dir = archive.git_dir and Saved(scan.digest(agent.checkout.git_dir, left_out))
        return git_dir == archive.git_dir

    if worktree_is_present(agent):
        _resave_until(is_current, save_worktree, agent, archive)


def resave_home_if_changed(agent: Agent, archive: Archive) -> None:
    def is_current(archive: Archive) -> bool:
        return _is_as_saved(agent.home, archive.home, _not_in_home(agent), Caches(agent.home))

    if home.belongs_to_agent(agent):
        _resave_until(is_current, save_home, agent, archive)


def _is_as_saved(root: Path, saved: Saved | None, left_out: set[str], caches: Caches) -> bool:
    if saved is None or scan.digest(root, {*left_out, *saved.dropped}) != saved.digest:
        return False
    return caches.can_still_drop(saved.dropped)


def _resave_until(
    is_current: Callable[[Archive], bool], save: _Save, agent: Agent, archive: Archive
) -> None:
    for _ in range(_TRIES):
        if catalog.is_complete(agent.context, archive) and is_current(archive):
            return
        archive = save(agent, archive)
    hint = "Stop whatever is writing there, then run the same command again."
    raise FailedError("save_failed", f"files in {agent.home} keep changing", hint)


def _scan_home(agent: Agent) -> Scan:
    return scan.scan_folder(agent.home, leave_out=_not_in_home(agent), caches=Caches(agent.home))


def _scan_worktree(agent: Agent, git_can_open: bool) -> Scan:
    if git_can_open and layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        # If git cannot read the worktree, fall through and save every file.
        with suppress(FailedError):
            return scan.scan_worktree(agent)
    return scan.scan_folder(agent.worktree, leave_out={".git"})


def _paths_in_index(git_dir: Path) -> list[str]:
    """When the worktree's files are gone, a restore can only check out what is in the index."""
    with suppress(FailedError):
        entries = status.index_entries(git_dir)
        return [entry.path for entry in entries if entry.stage == "0" and entry.tag.upper() != "S"]
    return []


def _not_in_git_dir(archive: Archive) -> set[str]:
    """After a `lease reset`, the agent still has its checkpoints."""
    ours = checkpoint_store.FOLDER if archive.kind == "reset" else checkpoint_store.SCRATCH
    return {*_NOT_IN_GIT_DIR, ours}


def _not_in_home(agent: Agent) -> set[str]:
    names = {identity.FILE, identity.SECRETS, identity.LAUNCH, identity.HOOKS_TOP}
    if not fence.is_replaced(agent.home):
        names.add(".git")
    if agent.work_main.is_symlink():
        names.add("work-main")
    if agent.has_worktree and files.is_real_folder(agent.worktree):
        names.add("worktree")
    return names


def _saved(scanned: Scan) -> Saved:
    return Saved(scanned.digest, tuple(scanned.dropped), scanned.work_in_caches)


def pin(
    common: Path, git_dir: Path | None, tip: str | None, ref: str, *, keep: bool = False
) -> None:
    """Protect from `git gc` the branch's tip and all that `git_dir` mentions, by way of `ref`.

    With `keep`, it also goes on protecting what it did before.
    """
    names = [*([tip] if tip else []), *([ref] if keep else [])]
    if git_dir:
        names += [*_PSEUDO_REFS.split(), *_ids_in_history(git_dir), *_staged_ids(git_dir)]
    if names:
        kinds = objects.kinds(git_dir or common, dict.fromkeys(names))
        keeper = objects.commit_that_keeps(common, kinds, "Work saved by agenthome")
        refs.move(common, ref, keeper, None, "agenthome: saved")


def _git_can_open(git_dir: Path) -> bool:
    """A killed add may leave a worktree's git dir incomplete."""
    return (git_dir / "HEAD").is_file() and _git_in(git_dir, "rev-parse", "--git-dir").ok


def _git_in(git_dir: Path, *args: str, env: dict[str, str] | None = None) -> CommandRun:
    return git(git_dir, "--git-dir=.", *args, env=env, config=STRICT_CONFIG, check=False)


def _ids_in_history(git_dir: Path) -> list[str]:
    """What the worktree's own refs, HEAD's log and a paused operation refer to."""
    own = _git_in(git_dir, "for-each-ref", "--format=%(objectname)", *_PER_WORKTREE_REFS).lines
    log = _git_in(git_dir, "rev-list", "--walk-reflogs", "HEAD", "--")
    if not log.ok:  # Git cannot read HEAD's log alone while HEAD is on a branch with no commits.
        log = _git_in(git_dir, "rev-list", "--no-walk", "--reflog")
    paused = (*(git_dir / name for name in paused_work.NAMES), *git_dir.glob("BISECT_*"))
    return own + log.lines + paused_work.ids_in(paused)


def _staged_ids(git_dir: Path) -> list[str]:
    """What the index holds beyond HEAD: blobs, a conflict's sides, and the trees in its cache."""
    if not (git_dir / "index").exists():
        return []
    diff = _git_in(git_dir, "diff-index", "--cached", *trees.RAW, "HEAD", "--")
    if not diff.status and not diff.raw:
        return []
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": shutil.copy(git_dir / "index", folder)}
        tree = _git_in(git_dir, "write-tree", env=env).lines
    # The tree leaves out a file added with `-N`, and with conflicts there is no tree.
    sides = _git_in(git_dir, "ls-files", "--unmerged", "--resolve-undo", "-z").fields
    changed = [c.id for c in trees.parse_changes(diff.fields) if c.mode != SUBMODULE]
    return tree + changed + [row.split(" ")[1] for row in sides if not row.startswith(SUBMODULE)]
