"""Giving each agent's worktree git settings of its own, through one include in the repo's config.

    config                       includeIf any of our worktrees: guard/config
    guard/config, guard/index/   includeIf each agent's worktree: its file
    guard/agents/<slot>          hooks path, author, credential helper
    guard/branches/<branch>      exists for each agent's branch
    guard/hooks/, guard/hook.sh  the hooks

`extensions.worktreeConfig` would do this too, but it makes a bare repo's worktrees bare.
Everything here that writes needs the repo lock.
"""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from agenthome.git import config
from agenthome.lease import rules
from agenthome.store import files, secrets
from agenthome.store.records import Record
from agenthome.store.site import Site

SLOT_PREFIX = "agenthome-"
TRIAL_SLOT = f"{SLOT_PREFIX}landing"

_CONDITION = f"gitdir:**/worktrees/{SLOT_PREFIX}*"
_STUB = '#!/bin/sh\n. "${0%/*}/../hook.sh"\n'

# Setting `core.hooksPath` hides every project hook, so each needs a stub that passes it on.
# `push-to-checkout` and `proc-receive` are left out: by existing, they change what git does.
_HOOKS = """
    applypatch-msg commit-msg p4-changelist p4-post-changelist p4-pre-submit p4-prepare-changelist
    post-applypatch post-checkout post-commit post-index-change post-merge post-receive post-rewrite
    post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
    pre-receive prepare-commit-msg reference-transaction sendemail-validate update
"""


def enrol(site: Site, record: Record) -> None:
    for path, content in (_shared_files(site) | _agent_files(site, record)).items():
        if not _is_current(path, content):
            files.write(path, content, 0o777 if content == _STUB else 0o666)
    _write_index(site, record)
    if not is_included(site):
        _remove_include(site)
        config.edit(site.common, "--add", f"includeIf.{_CONDITION}.path", "agenthome/guard/config")


def withdraw(site: Site, record: Record) -> None:
    guard = site.store / "guard"
    (guard / "agents" / str(record.slot)).unlink(missing_ok=True)
    marker = guard / "branches" / str(record.branch)
    if marker.is_file():
        marker.unlink()
    files.remove_if_empty(*(p for p in marker.parents if p.is_relative_to(guard / "branches")))
    if guard.is_dir() and not _write_index(site, record):
        _remove_include(site)


def is_intact(site: Site, record: Record) -> bool:
    """Whether the agent's settings and the hooks are what we would write now."""
    wanted = _shared_files(site) | _agent_files(site, record)
    current = all(_is_current(path, text) for path, text in wanted.items())
    listed = f"agents/{record.slot}".encode() in (files.read(_index(site, record)) or b"")
    return current and listed and is_included(site)


def is_active(site: Site, record: Record) -> bool:
    """Whether git in the agent's worktree runs our hooks, of whichever release."""
    in_force = dict(config.entries(record.worktree)).get("core.hookspath")
    is_there = all(path.is_file() for path in _shared_files(site))
    return in_force == str(hooks_folder(site)) and is_there


def is_included(site: Site) -> bool:
    """Whether our include is there, with nothing after it that would overrule it."""
    keys = [key for key, _ in config.entries(site.common, "--local")]
    ours = f"includeif.{_CONDITION}.path"
    rivals = ("core.hookspath", "author.", "credential.", "http.")
    return ours in keys and not any(key.startswith(rivals) for key in keys[keys.index(ours) :])


def hooks_folder(site: Site) -> Path:
    return site.store / "guard/hooks"


def _shared_files(site: Site) -> dict[Path, str]:
    script = Path(__file__).with_name("hook.sh").read_text(encoding="utf-8")
    stubs = {hooks_folder(site) / name: _STUB for name in _HOOKS.split()}
    top = _includes({f"{SLOT_PREFIX}{digit}*": f"index/{digit}" for digit in "0123456789abcdef"})
    return {site.store / "guard/hook.sh": script, site.store / "guard/config": top, **stubs}


def _agent_files(site: Site, record: Record) -> dict[Path, str]:
    guard = site.store / "guard"
    return {
        guard / "agents" / str(record.slot): config.text(_settings(site, record)),
        guard / "branches" / str(record.branch): "",
    }


def _settings(site: Site, record: Record) -> Iterator[tuple[str, object]]:
    if site.settings.guard:
        yield "core.hooksPath", hooks_folder(site)
        yield "agenthome.name", record.name
        yield "agenthome.branch", record.branch
        yield "agenthome.main", site.main_branch
        yield "agenthome.checkout", site.main or ""
        yield "agenthome.narrowed", str(bool(rules.narrowing(record))).lower()
    if site.settings.agent_author:
        yield "author.name", record.name
        yield "author.email", f"{record.name}@agenthome.invalid"
    if record.token_origin:
        # An empty value clears the list so far, which holds the lead's helpers or headers.
        yield "credential.helper", ""
        yield f"http.{record.token_origin}.extraHeader", ""
        yield f"credential.{record.token_origin}.helper", _credential_helper(record)


def _credential_helper(record: Record) -> str:
    """Only the token's path is in the config, and the token passes through no argv."""
    token = shlex.quote(str(secrets.path(record.home, secrets.GIT_TOKEN)))
    answer = f"printf 'username=x-access-token\\npassword=' && cat {token} && echo"
    return f'!f() {{ test "$1" != get || {{ {answer}; }}; }}; f'


def _is_current(path: Path, content: str) -> bool:
    return files.read(path) == files.as_bytes(content) and (
        content != _STUB or os.access(path, os.X_OK)
    )


def _write_index(site: Site, record: Record) -> bool:
    """Rewrite the includes that lead to one agent. Returns whether any agent is left.

    Every git in a worktree tests each condition that it meets, so they are split by first digit.
    """
    digit = _index(site, record).name
    slots = sorted(path.name for path in site.store.glob(f"guard/agents/{SLOT_PREFIX}*"))
    near = {slot: f"../agents/{slot}" for slot in slots if slot.startswith(SLOT_PREFIX + digit)}
    files.write(_index(site, record), _includes(near))
    return bool(slots)


def _index(site: Site, record: Record) -> Path:
    return site.store / "guard/index" / str(record.slot).removeprefix(SLOT_PREFIX)[0]


def _includes(paths: dict[str, str]) -> str:
    return config.text((f"includeIf.gitdir:**/worktrees/{s}.path", p) for s, p in paths.items())


def _remove_include(site: Site) -> None:
    if _CONDITION.encode() in (files.read(site.common / "config") or b""):
        config.edit(site.common, "--remove-section", f"includeIf.{_CONDITION}")
