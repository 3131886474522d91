"""Putting the guard's files in place, and taking them away. Both need the repo lock.

One include in the repo's config gives each agent's worktree settings of its own.
`extensions.worktreeConfig` would do this too, but it makes a bare repo's worktrees bare.
"""

import os
from pathlib import Path

from agenthome.git import gitconfig, runner
from agenthome.guard import contents
from agenthome.guard.contents import SLOT_PREFIX
from agenthome.state import identity
from agenthome.state.agents import Record
from agenthome.state.context import Context
from agenthome.util import files

_CONDITION = f"gitdir:**/worktrees/{SLOT_PREFIX}*"
_RIVALS = ("core.hookspath", "author.", "credential.", "http.")
_HAS_CONFIG_HOOKS = (2, 54)


def add_agent(context: Context, record: Record) -> None:
    _handle_lefthook(contents.folder(context) / "hooks")
    for path, content in (contents.shared(context) | contents.of_agent(context, record)).items():
        _write(path, content)
    _write_index(context, record)
    _write_hooks_in_home(record)
    _end_worktree_config(context, record)
    if not is_included(context, (*_RIVALS, "include")):  # Another include may hold any of them.
        _remove_include(context)
        gitconfig.edit(
            context.common, "--add", f"includeIf.{_CONDITION}.path", "agenthome/guard/config"
        )


def give_own_config(context: Context, stand_in: Record) -> None:
    """For the merge check: no hooks, but what its `setup` configures must stay out of the repo."""
    settings = gitconfig.text(contents.merge_check_settings(stand_in))
    _write(contents.worker_file(context, stand_in), settings)


def remove_agent(context: Context, record: Record) -> None:
    guard = contents.folder(context)
    contents.agent_file(context, record).unlink(missing_ok=True)
    contents.worker_file(context, record).unlink(missing_ok=True)
    marker = guard / "branches" / context.checkout(record).branch
    if marker.is_file():
        marker.unlink()
    files.remove_if_empty(*(p for p in marker.parents if p.is_relative_to(guard / "branches")))
    if guard.is_dir() and not _write_index(context, record):
        _remove_include(context)


def is_intact(context: Context, record: Record) -> bool:
    """Whether the agent's settings and the hooks are what we would write now."""
    listed = f"agents/{record.slot}".encode() in (files.read(_index(context, record)) or b"")
    wanted = contents.shared(context) | contents.of_agent(context, record)
    return listed and are_current(wanted) and is_included(context)


def are_current(wanted: dict[Path, str]) -> bool:
    return all(_is_current(path, text) for path, text in wanted.items())


def is_from_another_release(context: Context, record: Record) -> bool:
    written = files.read(contents.agent_file(context, record))
    return written is not None and contents.version().encode() not in written


def is_included(context: Context, rivals: tuple[str, ...] = _RIVALS) -> bool:
    """Whether our include is there, with nothing after it that would overrule it."""
    keys = [key for key, _ in gitconfig.entries(context.common, "--local")]
    ours = f"includeif.{_CONDITION}.path"
    return ours in keys and not any(key.startswith(rivals) for key in keys[keys.index(ours) + 1 :])


def _is_current(path: Path, content: str) -> bool:
    can_run = not content.startswith("#!") or os.access(path, os.X_OK)
    return can_run and files.read(path) == files.as_bytes(content)


def _write(path: Path, content: str) -> None:
    if not _is_current(path, content):
        files.write(path, content, 0o777 if content.startswith("#!") else 0o666)


def _handle_lefthook(hooks: Path) -> None:
    """Run without the wrapper, lefthook renames our hook to NAME.old, and writes its own.

    The next hook to run undoes that. But none runs before a push, so where git cannot call us from
    config, a folder named `pre-push.old` makes the rename fail.
    """
    for leftover in filter(Path.is_file, hooks.glob("*.old")):
        leftover.unlink()
    if runner.version() < _HAS_CONFIG_HOOKS:
        advice = "To install hooks, run that in the main checkout or with `agenthome exec`.\n"
        _write(hooks / "pre-push.old/README", advice)


def _write_hooks_in_home(record: Record) -> None:
    if (record.home / identity.FILE).exists():
        hooks = record.home / identity.HOOKS
        _write(hooks / "any", contents.HOOK_IN_HOME)
        for name in set(contents.HOOKS).difference(os.listdir(hooks)):
            (hooks / name).symlink_to("any")


def _end_worktree_config(context: Context, record: Record) -> None:
    path, end = context.checkout(record).git_dir / "config.worktree", contents.WORKTREE_CONFIG_END
    old = os.fsdecode(files.read(path) or b"")
    rest = old.replace(end, "").replace(end.removeprefix("[core]\n"), "")
    separator = "\n" if rest and not rest.endswith("\n") else ""
    new = rest + separator + end if context.settings.guard else rest
    if new != old and path.parent.is_dir():
        files.write(path, new)


def _write_index(context: Context, record: Record) -> bool:
    """Rewrite the includes that lead to one agent. Returns whether any agent is left.

    Every git in a worktree tests each condition that it meets, so they are split by first digit.
    """
    digit = _index(context, record).name
    slots = sorted(path.name for path in context.store.glob(f"guard/agents/{SLOT_PREFIX}*"))
    near = {slot: f"../agents/{slot}" for slot in slots if slot.startswith(SLOT_PREFIX + digit)}
    files.write(_index(context, record), contents.includes(near))
    return bool(slots)


def _index(context: Context, record: Record) -> Path:
    return (
        contents.folder(context)
        / "index"
        / context.checkout(record).slot.removeprefix(SLOT_PREFIX)[0]
    )


def _remove_include(context: Context) -> None:
    if _CONDITION.encode() in (files.read(context.common / "config") or b""):
        gitconfig.edit(context.common, "--remove-section", f"includeIf.{_CONDITION}")
