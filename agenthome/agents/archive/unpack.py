"""Bringing back what an archive holds: the home, the worktree, and the refs from another repo."""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.agents import finished
from agenthome.agents.archive import catalog
from agenthome.agents.archive.catalog import Archive
from agenthome.agents.workspace import home, home_files, worktree
from agenthome.errors import AgenthomeError, FailedError, short_list
from agenthome.git import refs, submodules, worktree_commands
from agenthome.git.runner import git
from agenthome.guard import interpreter
from agenthome.project.agent import Agent
from agenthome.project.store import agent_changes, journal, locks
from agenthome.saving import tar
from agenthome.util import files, trash


def unpack_home(archive: Archive, agent: Agent) -> Agent:
    home.create(agent)
    if not (agent.store / "python").exists():  # An uninstall has removed it.
        interpreter.record_python(agent.store)
    if archive.home:
        tar.unpack(catalog.folder(agent.context, archive.id) / catalog.HOME, "home", agent.home)
    if agent.has_worktree and agent.worktree.is_symlink():
        # The agent was retired with a link in place of its worktree. Move the link out of the way.
        agent.worktree.rename(agent.home / "worktree.link")
    has_moved = archive.is_from_elsewhere or archive.record.root != agent.record.root
    if archive.home is None or has_moved:
        try:
            return home_files.rewrite(agent)
        except AgenthomeError as error:
            agent.warn(f"its instructions could not be rewritten: {error}")
    return agent


def unpack_worktree(archive: Archive, agent: Agent) -> Agent:
    folder, git_dir = agent.worktree, agent.checkout.git_dir
    saved = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    worktree.clear_stale_locks(agent)
    if archive.git_dir:
        tar.unpack(saved, "git", git_dir)
        # The archive's `config.worktree` has just replaced the one that the guard wrote.
        worktree.install_guard(agent)
    worktree.require_git_acts_here(agent)
    if archive.git_dir:
        _detach_if_side_branch_changed(archive, agent)
    has_index = archive.git_dir and (git_dir / "index").exists()
    if has_index and git(folder, "ls-files", "--unmerged", check=False).ok:  # Git can read it.
        command = ("checkout-index", "--force", "--index", "-z", "--stdin")
        pristine = tar.read_member(saved, "pristine")
        git(folder, *command, stdin=pristine, config=worktree_commands.PARALLEL)
    else:
        (git_dir / "index").unlink(missing_ok=True)
        worktree.check_out_branch(agent)
    agent = agent.replace(checked_out=files.next_tick(agent.home))
    tar.unpack(saved, "worktree", folder)
    if archive.is_from_elsewhere:
        submodules.reconnect(folder, git_dir)
    if (git_dir / "modules").is_dir():  # An uninstall takes their URLs out of the config.
        with suppress(FailedError):  # `.gitmodules` may have a conflict in it.
            worktree.register_submodules(agent)
    git(folder, "update-index", "-q", "--unmerged", "--refresh", check=False)
    return journal.mark_setup_start(agent)


def _detach_if_side_branch_changed(archive: Archive, agent: Agent) -> None:
    """Detach HEAD if the agent was on a side branch that has changed since it retired.

    A side branch is not reserved, so it may have been moved, deleted or checked out elsewhere.
    """
    branch = refs.points_at(agent.worktree, "HEAD")
    if archive.head is None or branch is None or branch == agent.checkout.branch:
        return
    with locks.repo(agent.context, f"restoring {agent.name}"):
        checkouts = worktree.checkouts_of(agent.context, branch)
    if len(checkouts) > 1 or refs.tip(agent.repo, branch) != archive.head:
        git(agent.worktree, "update-ref", "--no-deref", "HEAD", archive.head, shield=True)
        agent.warn(f"'{branch}' has changed, so the agent's HEAD is detached at the saved commit")


def recreate_other_refs(archive: Archive, agent: Agent) -> None:
    """Bring back the side branches, tags and stashes that were in a host's copy of the repo."""
    repo, made = agent.repo, []

    def is_own(*revisions: str) -> bool:
        """On a shared host, the repo also had its teammates' refs. Those stay in the archive."""
        if not (archive.record.host and archive.record.host.settings.is_shared):
            return True
        by_agent = ("--fixed-strings", f"--author=<{archive.record.author_email}>")
        return bool(git(repo, "rev-list", "-1", *by_agent, *revisions, "--").text)

    for ref, commit in archive.other_refs.items():
        if not ref.startswith(catalog.OTHER_REFS) or refs.resolve(repo, ref) == commit:
            continue
        is_wanted = commit == archive.head or is_own(commit, f"^{finished.target_tip(agent)}")
        if is_wanted and _create_ref(agent, ref, commit):
            made.append(ref)
    present = refs.stashes(repo) if archive.stashes else []
    stashes = [c for c in archive.stashes if c not in present and is_own(f"{c}^!")]
    for commit in stashes:
        subject = git(repo, "log", "-1", "--format=%s", commit).text
        refs.move(repo, "refs/stash", commit, None, subject)
    if made:
        agent.note(f"the repo now also has its {short_list(made, 20)}")
    if stashes:
        agent.note(f"its stashed work is now the top {len(stashes)} of `git stash list`")


def _create_ref(agent: Agent, ref: str, commit: str) -> bool:
    # Git takes a name for a tag before it takes it for a branch.
    hides_branch = ref.startswith("refs/tags/") and refs.tip(agent.repo, ref.split("/", 2)[2])
    if not hides_branch:
        with suppress(FailedError):
            refs.move(agent.repo, ref, commit, "", "agenthome: restored")
            return True
    agent.warn(f"the name of {ref} is taken, so it was not set to the saved {commit[:10]}")
    return False


def put_back_edits(archive: Archive, provided: dict[str, str], agent: Agent) -> None:
    """Unpack again the work in installed packages that `setup` has overwritten, as `npm ci` does.

    `provided` is what the earlier `setup` had made. Those files are still not the agent's.
    """
    root, setup_began = agent.worktree, journal.operation_of(agent).since
    work = archive.worktree.work_in_caches if archive.worktree else ()
    # If a whole package is gone, an edited file is of no use without the rest.
    found = {path for path in files.parent_folders(work) if not os.path.lexists(root / path)}
    found |= {path for path in work if _has_changed(root / path, setup_began)}
    lost = sorted(path for path in found if found.isdisjoint(files.parent_folders([path])))
    if not lost:
        return
    saved = catalog.folder(agent.context, archive.id) / catalog.WORKTREE
    message = f"setup has overwritten {short_list(f'worktree/{path}' for path in lost)}"
    # What was installed on another machine, or at another path, may not work here.
    is_same_place = not archive.is_from_elsewhere and archive.record.home == agent.home
    # `setup` may have put a link or a file in place of a folder above one of them.
    above = filter(os.path.lexists, (root / folder for folder in files.parent_folders(lost)))
    if is_same_place and all(map(files.is_real_folder, above)):
        for path in lost:
            trash.discard(agent.store, root / path)
        tar.unpack(saved, "worktree", root, only=set(lost))
        trash.empty(agent.store)
        as_before = (p for p, was in provided.items() if agent_changes.signature(root / p) == was)
        agent_changes.mark_provided(agent, as_before)
        message += ", so the saved version was put back"
    agent.warn(f"{message}; what was saved is in {saved}")


def _has_changed(path: Path, since: int) -> bool:
    if not os.path.lexists(path):
        return True
    inside = [info for _, info in files.walk(path)] if files.is_real_folder(path) else []
    return any(info.st_ctime_ns >= since for info in (path.lstat(), *inside))
