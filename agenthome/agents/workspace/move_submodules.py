"""Deciding what becomes of a checkout's submodules once it has moved.

Git leaves them where they were, and the next `git commit -a` would then take their pointers back.
"""

from collections.abc import Callable, Collection
from pathlib import Path

from agenthome.agents.workspace.move_record import Owner
from agenthome.errors import AgenthomeError, FailedError, RefusedError, disk_errors, short_list
from agenthome.git import gitconfig, layout, refs, stale_locks, status, submodules
from agenthome.git.worktree_commands import require_git_acts_here
from agenthome.project.store import locks
from agenthome.sessions.confinement import sandbox
from agenthome.util import files, trash

Detach = Callable[[Owner, Path, str, str], None]
"""Moves a submodule from one commit to another."""


def follow(
    owner: Owner, checkout: Path, detach: Detach, old: str | None, changed: Collection[str] = ()
) -> None:
    """Update the submodules at the paths that `changed` since `old`. With no `old`, all of them.

    One that cannot be updated only causes a warning. A person's empty ones stay empty.
    """
    wanted = submodules.pointers(checkout)
    previous = submodules.pointers_in(checkout, old) if old else {}
    paths = [path for path in wanted | previous if old is None or path in changed]
    for path in sorted(paths, key=lambda path: path in wanted):  # A renamed one goes first.
        try:
            with disk_errors():
                if path not in wanted:
                    _remove(owner, checkout, path, previous[path])
                elif submodules.is_filled(checkout, path):
                    _update(owner, checkout, path, wanted[path], previous.get(path), detach)
                    if old is None:
                        follow(owner, checkout / path, detach, None)
                elif owner.agent:
                    _fill(owner, checkout, path)
        except AgenthomeError as error:
            owner.warn(f"the submodule {checkout / path} was not updated: {error.with_hint}")


def _update(
    owner: Owner, checkout: Path, path: str, wanted: str, previous: str | None, detach: Detach
) -> None:
    folder = checkout / path
    head = refs.resolve(folder, "HEAD")
    if head is None or head == wanted:
        return
    git_dir = layout.git_dir_of(folder) or folder
    _require_no_commands(owner, git_dir)
    require_git_acts_here(folder, git_dir)
    hint = (
        f"Until you run `git submodule update` in {checkout}, take care not to commit its pointer."
    )
    has_work = RefusedError("overlap", "it has edits or commits of its own", hint)
    if not submodules.is_only_behind(checkout, path, wanted, previous):
        raise has_work
    setting = f"submodule.{_name(checkout, path)}.update"
    if not owner.agent and dict(gitconfig.entries(checkout)).get(setting) == "none":
        raise RefusedError("overlap", f"{setting} is none", hint)
    if failure := submodules.fetch(folder, wanted, _in_main(owner, git_dir)):
        raise FailedError("git_failed", f"{wanted[:10]} could not be fetched: {failure}", hint)
    if submodules.has_own_commits(folder, wanted):
        raise has_work
    detach(owner, folder, head, wanted)


def _fill(owner: Owner, checkout: Path, path: str) -> None:
    folder, git_dir = checkout / path, layout.git_dir_of(checkout) or checkout
    if not files.is_real_folder(folder):  # Left out by a sparse checkout.
        return
    clone = layout.git_dir_of(folder) or git_dir / "modules" / _name(checkout, path)
    _require_no_commands(owner, clone)
    if layout.git_dir_of(folder):  # An earlier try was cut short.
        for lock in stale_locks.find(folder, None, 0):
            lock.unlink()
    elif any(folder.iterdir()):
        hint = f"Move them away, then run `agenthome sync {owner.agent}`."
        raise RefusedError("overlap", "its folder has other files", hint)
    with locks.repo(owner.context, f"registering {owner.agent}'s submodules"):
        submodules.register(checkout)
    for failure in submodules.check_out(checkout, _in_main(owner, git_dir), only=[path]):
        owner.warn(failure)


def _remove(owner: Owner, checkout: Path, path: str, previous: str) -> None:
    """Git leaves a removed submodule's files, and `git add -A` would bring it back."""
    folder = checkout / path
    if not submodules.is_filled(checkout, path):
        return
    if any(name.startswith(f"{path}/") for name in status.tracked(checkout)):
        owner.warn(f"{folder} is now an ordinary folder: delete the .git in it")
        return
    # Its commits stay, in the git dir that this file points to.
    if owner.agent and (folder / ".git").is_file():
        _require_no_commands(owner, layout.git_dir_of(folder) or folder)
        is_untouched = submodules.is_only_behind(checkout, path, previous)
        if is_untouched and not _has_ignored_files(folder):
            trash.discard(owner.context.store, folder)
            return
    owner.warn(f"{folder} is no longer a submodule: delete it if you need none of its files")


def _require_no_commands(owner: Owner, clone: Path) -> None:
    """A confined agent can write its submodules' config, and our git runs outside its sandbox."""
    if owner.agent is None or not layout.is_git_dir(clone):
        return
    if not sandbox.holds_code_of(owner.context.agent(owner.agent)):
        return
    if keys := submodules.unusual_settings(clone):
        message = f"{short_list(keys)} in its config could run a command outside the sandbox"
        hint = f"Ask {owner.agent} to run `git submodule update --init --recursive`."
        raise RefusedError("untrusted", message, hint)


def _name(checkout: Path, path: str) -> str:
    return next((name for name, p in submodules.declared(checkout).items() if p == path), path)


def _has_ignored_files(folder: Path) -> bool:
    nested = [folder / p for p in submodules.pointers(folder) if submodules.is_filled(folder, p)]
    return bool(status.status(folder, ignored=True).ignored) or any(map(_has_ignored_files, nested))


def _in_main(owner: Owner, git_dir: Path) -> Path:
    """The main checkout's counterpart of a git dir. Fetching from there needs no network."""
    worktrees = owner.context.common / "worktrees"
    if not git_dir.is_relative_to(worktrees):
        return git_dir
    return owner.context.common.joinpath(*git_dir.relative_to(worktrees).parts[1:])
