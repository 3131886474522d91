"""The home folder: its identity, its fence, its link to main, and keeping it out of git's way."""

import os
import re
import stat
from pathlib import Path

from agenthome.errors import InputError, RefusedError
from agenthome.git import gitconfig, layout
from agenthome.git.runner import git
from agenthome.guard import fence
from agenthome.project import locate
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity, locks, task_store
from agenthome.project.store.identity import Identity
from agenthome.util import files, trash

_EXCLUDE_LABEL = b"# agenthome\n"
# This says that the line before it had no newline, so that removing the rule can take that back.
_LABEL_AFTER_OPEN_LINE = b"\n# agenthome, on a new line\n"
_LABELS = b"(?:%s|%s)" % (re.escape(_LABEL_AFTER_OPEN_LINE), re.escape(_EXCLUDE_LABEL))
_ANY_RULE = rb"/.*/\n"


def current_agent(context: Context) -> Agent:
    """The agent whose home the command is run in, or else the agent that runs it."""
    for home in (*filter(None, [context.place.home]), *context.caller.homes):
        owner = identity.read(home)
        if owner is None or owner.home != home:
            what = f"a moved or copied home: it was made at {owner.home}" if owner else "damaged"
            raise RefusedError("home_moved", f"{home} is {what}", "Run `agenthome doctor`.")
        if owner.store == context.store:
            return context.agent(owner.name)
    hint = "Run it from an agent's home or worktree."
    raise InputError("not_in_a_home", "this is not an agent's home", hint)


def write_identity(agent: Agent) -> None:
    profile, common = agent.record.profile, agent.context.place.common
    identity.write(Identity(agent.id, agent.name, profile, agent.home, agent.store, common))


def belongs_to_agent(agent: Agent) -> bool:
    """Whether the folder at the home's path is provably this agent's home."""
    if not os.path.isdir(agent.home) or agent.home.resolve() != agent.home:
        return False
    if owner := identity.read(agent.home):
        return (owner.id, owner.home, owner.store) == (agent.id, agent.home, agent.store)
    if agent.has_worktree and layout.point_to_each_other(agent.worktree, agent.checkout.git_dir):
        return True
    # If an operation was killed before it wrote the identity file, the home holds at most the
    # identity folder and a temporary file in it.
    paths = (path for path, _ in files.walk(agent.home))
    temporary_prefix = f"{identity.FOLDER}/{files.TEMPORARY_PREFIX}"
    return bool(agent.operation) and all(
        path == identity.FOLDER or path.startswith(temporary_prefix) for path in paths
    )


def create(agent: Agent) -> None:
    """Create the home folder and write the agent's identity into it."""
    if files.holds_only_folders(agent.home):
        for leftover in agent.home.iterdir():
            files.remove_empty_folders(leftover)
    if os.path.lexists(agent.home) and not belongs_to_agent(agent):
        message = f"{agent.home} already exists, and is not {agent.name}'s home"
        raise RefusedError("home_exists", message, "Move it away, then run this again.")
    context = agent.context
    if context.main_checkout:
        with locks.repo(context, f"adding {agent.name}"):
            exclude(context, agent.home)
    is_beside_repo = context.has_repo and not agent.home.is_relative_to(context.root)
    is_repos_folder = not context.place.outside or "homes_dir" in context.project_settings
    if is_beside_repo and is_repos_folder and agent.home.parent == context.homes:
        locate.remember_homes_folder(context.place, context.homes, context.root)
    agent.home.mkdir(parents=True, exist_ok=True)
    write_identity(agent)
    set_fence(agent)
    for name in ("reports", "scratch"):
        if not os.path.lexists(agent.home / name):
            (agent.home / name).mkdir()


def may_be_note(agent: Agent, path: str) -> bool:
    """Whether a path in the home is for the agent's own files. Runtimes keep theirs hidden."""
    ours = ("worktree", task_store.TASK_FILE, *agent.record.managed)
    return not (path in ours or path.startswith("."))


def notes(agent: Agent) -> dict[str, os.stat_result]:
    """The files in the home that the agent or a person has written, by path."""
    found = files.walk(agent.home, lambda path, _: not may_be_note(agent, path))
    return {path: info for path, info in found if stat.S_ISREG(info.st_mode)}


def remove_temporary_files(agent: Agent) -> None:
    """Before resuming an operation, remove the temporary files of interrupted writes."""
    if agent.operation and belongs_to_agent(agent):
        files.remove_temporary_files(agent.home)


def set_fence(agent: Agent) -> None:
    if not agent.context.settings.fence:
        fence.remove(agent.store, agent.home)
    elif not fence.is_intact(agent.home) and not fence.is_replaced(agent.home):
        fence.build(agent.home)


def main_link_target(agent: Agent) -> str | None:
    main = agent.context.main_checkout if agent.record.tracks_main else None
    return str(main) if main else None


def link_main(agent: Agent) -> None:
    """Create, update or remove the `work-main` link. A file or folder of that name is kept."""
    target = main_link_target(agent)
    if target is None:
        unlink_main(agent)
    elif agent.work_main.is_symlink() or not agent.work_main.exists():
        files.link(agent.work_main, target)


def unlink_main(agent: Agent) -> None:
    if belongs_to_agent(agent) and agent.work_main.is_symlink():
        agent.work_main.unlink()


def require_removable(agent: Agent) -> None:
    """A folder is removed by renaming it, which needs write access to it and to its parent."""
    if not belongs_to_agent(agent):
        return
    for folder in filter(files.is_real_folder, [agent.home.parent, agent.home, agent.worktree]):
        if not os.access(folder, os.W_OK | os.X_OK, effective_ids=True):
            message = f"{folder} is not writable, so {agent.name} cannot be removed"
            raise RefusedError("unremovable", message, "Make it writable, then run this again.")
        if folder != agent.home.parent and os.path.ismount(folder):
            message = f"{folder} is a mount point, so {agent.name} cannot be removed"
            raise RefusedError("unremovable", message, "Move its files off that mount first.")


def remove(agent: Agent) -> None:
    """Delete the home, if it is this agent's. The caller has saved what it holds."""
    if belongs_to_agent(agent) or not os.path.lexists(agent.home):
        trash.discard(agent.store, agent.home)
    # A rule for this one folder would hide whatever the user puts there later.
    if rule := _exclude_rule(agent.context, agent.home):
        with locks.repo(agent.context, f"removing {agent.name}"):
            remove_exclude_rules(agent.context, re.escape(rule))


def has_exclude_rules(context: Context) -> bool:
    return bool(re.search(_LABELS + _ANY_RULE, files.read(_exclude_file(context)) or b""))


def remove_exclude_rules(context: Context, pattern: bytes = _ANY_RULE) -> None:
    path = _exclude_file(context)
    text = old = files.read(path) or b""
    for rule in reversed(list(re.finditer(_LABELS + pattern, old))):
        before, after = text[: rule.start()], text[rule.end() :]
        needs_newline = after and rule[0].startswith(_LABEL_AFTER_OPEN_LINE)
        text = before + (b"\n" if needs_newline else b"") + after
    if text and text != old:
        files.write(path, text)
    elif text != old:  # It was made for these rules.
        path.unlink()
        files.remove_if_empty(context.common / "info")


def exclude(context: Context, folder: Path) -> None:
    """Keep a folder that agenthome made out of `git status`. The caller holds the repo lock.

    The rule goes in `info/exclude`: `git clean` could delete an untracked `.gitignore`, and a
    tracked one belongs to the user.
    """
    if folder.is_relative_to(context.homes) and _exclude_rule(context, context.homes):
        # If `homes_dir` holds tracked files, excluding all of it would hide the user's new files.
        tracked = git(context.root, "--literal-pathspecs", "ls-files", "-z", "--", context.homes)
        folder = folder if tracked.raw else context.homes
    if rule := _exclude_rule(context, folder):
        text = files.read(_exclude_file(context)) or b""
        if rule.rstrip() not in text.splitlines():
            label = _EXCLUDE_LABEL if text.endswith(b"\n") or not text else _LABEL_AFTER_OPEN_LINE
            files.write(_exclude_file(context), text + label + rule)


def _exclude_file(context: Context) -> Path:
    return (context.common / "info/exclude").resolve()


def _exclude_rule(context: Context, folder: Path) -> bytes | None:
    """None for a folder that is not inside the main checkout."""
    if context.main_checkout is None or context.main_checkout not in folder.parents:
        return None
    literal = gitconfig.literal_pattern(folder.relative_to(context.main_checkout).as_posix())
    return os.fsencode(f"/{literal}/\n")
