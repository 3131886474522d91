"""`lease check`: for an agent, or for any checkout."""

import os
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.git.status import Status
from agenthome.lease import from_main, rules, secret_leaks, violations
from agenthome.lease.rules import Lease
from agenthome.results import LeaseCheck, Violation
from agenthome.state import agent_changes, secrets
from agenthome.state.agents import Record
from agenthome.state.context import Context

_ORIGIN = "refs/remotes/origin/"


def of_agent(
    context: Context,
    record: Record,
    base: str | None = None,
    *,
    staged: bool = False,
    status: Status | None = None,
) -> LeaseCheck:
    """Pass the worktree's `status` if you have it. It must list ignored files if any are forbidden."""
    main = context.main_tip()
    lease = from_main.of(context, record, main)
    against = _resolve(record.worktree, base) if base else main
    if staged:
        return _staged(record.name, record.worktree, lease, against)
    seen = status or agent_changes.of_agent(context, record, ignored=lease.has_forbidden_paths)
    # HEAD may be on a side branch, while the agent's own is what would land.
    heads = set(filter(None, (seen.head, refs.tip(context.repo, context.checkout(record).branch))))
    found = _everything(record.worktree, lease, against, heads, seen)
    if values := secrets.current_and_former(record.home):
        found += secret_leaks.find(record.worktree, values, against, heads, seen)
    masked = (Violation(*(secrets.mask(s, values) for s in (v.path, v.reason))) for v in found)
    return LeaseCheck(record.name, against, lease.binds, violations.in_order(masked))


def of_checkout(context: Context, base: str | None, *, staged: bool = False) -> LeaseCheck:
    checkout = context.place.checkout
    if checkout is None:
        hint = "Run it in a checkout, or name an agent."
        raise InputError("not_a_repo", "there is no checkout here to check", hint)
    if staged and base is None:
        return _next_commit(context, checkout)
    if base is None:
        against, label = _main_or_its_copy(context) or context.main_tip(), "the main branch"
    else:
        against, label = _resolve(checkout, base), base
    lease = Lease(from_main.read(checkout, against, label), ignore_case=context.ignores_case)
    if not lease.binds:
        raise _no_lease(label)
    if staged:
        return _staged(None, checkout, lease, against)
    # In CI, ignored files are the job's own.
    seen = agent_changes.of_checkout(checkout, ignored=base is None and lease.has_forbidden_paths)
    found = _everything(checkout, lease, against, {_resolve(checkout, "HEAD")}, seen)
    return LeaseCheck(None, against, True, violations.in_order(found))


def _next_commit(context: Context, checkout: Path) -> LeaseCheck:
    """What the pre-commit hook asks. It also runs before main has a lease, and in CI."""
    against = _main_or_its_copy(context) or refs.resolve(checkout, "HEAD")
    if against and (file := from_main.read(checkout, against, "the main branch")):
        return _staged(None, checkout, Lease(file, ignore_case=context.ignores_case), against)
    env = {name: os.environ[name] for name in ("GIT_INDEX_FILE",) if name in os.environ}
    on_its_way = git(checkout, "cat-file", "blob", f":{rules.FILE}", env=env, check=False)
    if on_its_way.status:
        raise _no_lease("the main branch")
    rules.parse(on_its_way.raw, rules.FILE)
    return LeaseCheck(None, against or "", False, ())


def _main_or_its_copy(context: Context) -> str | None:
    """The main branch's tip. A CI checkout often has only the remote's copy of that branch."""
    named = context.settings.main_branch
    default = refs.points_at(context.repo, f"{_ORIGIN}HEAD", _ORIGIN)
    names = [named] if named else list(filter(None, (default, "main", "master")))
    candidates = [prefix + name for prefix in (refs.HEADS, _ORIGIN) for name in names]
    return next(filter(None, (refs.resolve(context.repo, ref) for ref in candidates)), None)


def _no_lease(branch: str) -> InputError:
    hint = f"Run `agenthome lease init`, and commit the file to {branch}."
    return InputError("no_lease", f"there is no {rules.FILE} on {branch}", hint)


def _everything(
    worktree: Path, lease: Lease, base: str, heads: set[str], seen: Status
) -> list[Violation]:
    if not lease.binds:
        return []
    return [
        *(
            violation
            for head in heads
            for violation in violations.in_commits(worktree, lease, base, head)
        ),
        *violations.in_index(worktree, lease, base),
        *violations.on_disk(worktree, lease, seen),
    ]


def _staged(name: str | None, worktree: Path, lease: Lease, base: str) -> LeaseCheck:
    # `git commit -a` and `git commit PATH` give their hooks a temporary index.
    index = os.environ.get("GIT_INDEX_FILE")
    found = violations.in_index(worktree, lease, base, worktree / index if index else None)
    return LeaseCheck(name, base, lease.binds, violations.in_order(found))


def _resolve(worktree: Path, revision: str) -> str:
    if commit := refs.resolve_typed(worktree, revision):
        return commit
    hint = "Check its name, and fetch it: a CI checkout often has one commit only."
    raise InputError("unknown_base", f"'{revision}' is not a commit in this repo", hint)
