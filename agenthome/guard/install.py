"""Installing and removing the guard's files. Adding or removing an agent needs the repo lock.

One include in the repo's config gives each agent's worktree settings of its own.
`extensions.worktreeConfig` would do this too, but it makes a bare repo's worktrees bare.
"""

import os
from contextlib import suppress
from pathlib import Path

from agenthome.errors import AgenthomeError
from agenthome.git import gitconfig, objects, runner
from agenthome.guard import generated_files
from agenthome.guard.generated_files import SLOT_PREFIX
from agenthome.guard.lease import quick_check, rules
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import identity
from agenthome.util import files, trash

_CONDITION = f"gitdir:**/worktrees/{SLOT_PREFIX}*"
_CONFLICTING_KEYS = ("core.hookspath", "author.", "credential.", "http.")
_FIRST_GIT_WITH_CONFIG_HOOKS = (2, 54)


def add_agent(agent: Agent) -> None:
    """Install an agent's guard, or bring it up to date."""
    context = agent.context
    _handle_lefthook(generated_files.folder(context) / "hooks")
    _write(generated_files.shared_files(context) | generated_files.agent_files(agent))
    generated_files.cache_folder(context).mkdir(exist_ok=True)
    write_quick_check(agent)
    _write_index(agent)
    _write_files_in_home(agent)
    _update_worktree_config(agent)
    # A later include counts as a conflict too, because its file may set any of those keys.
    if not _is_in_force(context, (*_CONFLICTING_KEYS, "include")):
        remove_include(context)
        key = f"includeIf.{_CONDITION}.path"
        gitconfig.edit(context.common, "--add", key, "agenthome/guard/config")


def write_quick_check(agent: Agent) -> None:
    """Write the agent's lease as an awk program, for the pre-commit hook.

    This needs no lock, since the program passes nothing once the lease is another one.
    """
    context = agent.context
    with suppress(AgenthomeError):  # The hook then starts Python, which reports the error.
        main = context.main_tip()
        lease = rules.for_agent(agent, main)
        if lease.has_rules:
            entry = objects.entry(context.repo, main, rules.FILE)
            program = quick_check.program(lease, entry, context.main_branch, _naming_main(context))
            _write({generated_files.lease_file(agent): program})


def remove_quick_check(agent: Agent) -> None:
    """Call this before an agent's paths change, so that a kill cannot leave the old ones."""
    if agent.has_worktree:
        generated_files.lease_file(agent).unlink(missing_ok=True)


def _naming_main(context: Context) -> list[Path]:
    """The files that can say which branch is the main one."""
    from agenthome.project.config import settings

    settings_files = [folder / settings.FILE for folder in (context.root, settings.user_folder())]
    return [*settings_files, context.common / "refs/remotes/origin/HEAD"]


def give_own_config(agent: Agent) -> None:
    """Give the merge check its own git config, so that its `setup` does not change the repo's."""
    text = gitconfig.text(generated_files.merge_check_settings(agent))
    _write({generated_files.worker_file(agent): text})


def remove_agent(agent: Agent) -> None:
    guard = generated_files.folder(agent.context)
    generated_files.agent_file(agent).unlink(missing_ok=True)
    generated_files.worker_file(agent).unlink(missing_ok=True)
    remove_quick_check(agent)
    for cached in generated_files.cache_folder(agent.context).glob(f"{agent.checkout.slot}*"):
        trash.discard(agent.store, cached)
    marker = guard / "branches" / agent.checkout.branch
    if marker.is_file():
        marker.unlink()
    files.remove_if_empty(*(p for p in marker.parents if p.is_relative_to(guard / "branches")))
    if guard.is_dir() and not _write_index(agent):
        remove_include(agent.context)


def is_intact(agent: Agent) -> bool:
    """Whether the agent's settings and the hooks are installed and up to date."""
    index = _index(agent)
    links = {
        index.parents[1] / "config": f"index/{index.name}",
        index: f"agents/{agent.checkout.slot}",
    }
    listed = all(target.encode() in (files.read(path) or b"") for path, target in links.items())
    wanted = generated_files.shared_files(agent.context) | generated_files.agent_files(agent)
    return listed and are_current(wanted) and _is_in_force(agent.context, _CONFLICTING_KEYS)


def are_current(wanted: dict[Path, str]) -> bool:
    return all(_is_current(path, text) for path, text in wanted.items())


def is_from_another_release(agent: Agent) -> bool:
    written = files.read(generated_files.agent_file(agent))
    return written is not None and generated_files.version().encode() not in written


def _is_in_force(context: Context, conflicting_keys: tuple[str, ...]) -> bool:
    """Whether the repo's config has the guard's include, with nothing after it to override it."""
    keys = [key for key, _ in gitconfig.entries(context.common, "--local")]
    include_key = f"includeif.{_CONDITION}.path"
    if include_key not in keys:
        return False
    later_keys = keys[keys.index(include_key) + 1 :]
    return not any(key.startswith(conflicting_keys) for key in later_keys)


def _is_current(path: Path, content: str) -> bool:
    can_run = not content.startswith("#!") or os.access(path, os.X_OK)
    return can_run and files.read(path) == files.as_bytes(content)


def _write(wanted: dict[Path, str]) -> None:
    for path, content in wanted.items():
        if not _is_current(path, content):
            files.write(path, content, 0o777 if content.startswith("#!") else 0o666)


def _handle_lefthook(hooks: Path) -> None:
    """Clean up after lefthook, and stop it from replacing the `pre-push` hook.

    When it runs without the git wrapper, lefthook renames the guard's hook to NAME.old and writes
    its own. The next guard hook to run undoes that, but no other hook runs before a push. So if git
    is too old to call the guard from config, a folder named `pre-push.old` makes the rename fail.
    """
    for leftover in filter(Path.is_file, hooks.glob("*.old")):
        leftover.unlink()
    if runner.version(runner.banner()) < _FIRST_GIT_WITH_CONFIG_HOOKS:
        advice = "To install hooks, run that in the main checkout or with `agenthome exec`.\n"
        _write({hooks / "pre-push.old/README": advice})


def _write_files_in_home(agent: Agent) -> None:
    if (agent.home / identity.FILE).exists():
        _write(generated_files.files_in_home(agent))
        hooks = agent.home / identity.HOOKS
        for name in set(generated_files.HOOKS).difference(os.listdir(hooks)):
            (hooks / name).symlink_to("any")


def _update_worktree_config(agent: Agent) -> None:
    path = agent.checkout.git_dir / "config.worktree"
    end = generated_files.WORKTREE_CONFIG_END
    old = os.fsdecode(files.read(path) or b"")
    rest = old.replace(end, "").replace(end.removeprefix("[core]\n"), "")
    separator = "\n" if rest and not rest.endswith("\n") else ""
    new = rest + separator + end if agent.context.settings.guard else rest
    if new != old and path.parent.is_dir():
        files.write(path, new)


def _write_index(agent: Agent) -> bool:
    """Rewrite the includes that lead to one agent. Returns whether any agent is left.

    Every git command in a worktree tests each `includeIf` that it reads. To keep that fast, the
    includes are split into files by the slot's first digit, and only the digits in use are listed.
    """
    index = _index(agent)
    slots = sorted(path.name for path in agent.store.glob(f"guard/agents/{SLOT_PREFIX}*"))
    by_slot = {slot: f"../agents/{slot}" for slot in slots if _first_digit(slot) == index.name}
    by_digit = {f"{SLOT_PREFIX}{digit}*": f"index/{digit}" for digit in map(_first_digit, slots)}
    _write({index: _includes(by_slot), index.parents[1] / "config": _includes(by_digit)})
    return bool(slots)


def _includes(paths: dict[str, str]) -> str:
    return gitconfig.text((f"includeIf.gitdir:**/worktrees/{s}.path", p) for s, p in paths.items())


def _index(agent: Agent) -> Path:
    return generated_files.folder(agent.context) / "index" / _first_digit(agent.checkout.slot)


def _first_digit(slot: str) -> str:
    return slot.removeprefix(SLOT_PREFIX)[0]


def is_included(context: Context) -> bool:
    return _CONDITION.encode() in (files.read(context.common / "config") or b"")


def remove_include(context: Context) -> None:
    if is_included(context):
        gitconfig.edit(context.common, "--remove-section", f"includeIf.{_CONDITION}")
