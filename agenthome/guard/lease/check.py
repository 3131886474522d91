"""`lease check`: for an agent, or for any checkout."""

import os
from pathlib import Path

from agenthome.errors import InputError
from agenthome.git import refs
from agenthome.git.runner import git
from agenthome.git.status import Status
from agenthome.guard.lease import rules, violations
from agenthome.guard.lease.rules import Lease
from agenthome.project.agent import Agent
from agenthome.project.context import Context
from agenthome.project.store import agent_changes, secrets
from agenthome.results.lease import LeaseCheck, Violation

_ORIGIN = "refs/remotes/origin/"


def of_agent(
    agent: Agent, base: str | None = None, *, staged: bool = False, status: Status | None = None
) -> LeaseCheck:
    """Check an agent's changes against its lease, and for leaked secrets.

    Pass the worktree's `status` if you have it. If the lease has forbidden paths, that status must
    include ignored files.
    """
    main = agent.context.main_tip()
    lease = rules.for_agent(agent, main)
    against = _resolve(agent.worktree, base) if base else _target_tip(agent, main)
    if staged:
        return _check_staged(agent.name, agent.worktree, lease, against)
    status = status or agent_changes.of_agent(agent, ignored=lease.has_forbidden_paths)
    # HEAD may be on a side branch. Check the agent's own branch too, since that is what lands.
    heads = set(filter(None, (status.head, refs.tip(agent.repo, agent.checkout.branch))))
    found = _violations_and_leaks(agent, lease, against, heads, status)
    return LeaseCheck(agent.name, against, lease.has_rules, found)


def of_commit(agent: Agent, commit: str) -> tuple[Violation, ...]:
    """The same check from the commits alone, for an agent whose worktree is on a host."""
    main = agent.context.main_tip()
    lease = rules.for_agent(agent, main)
    return _violations_and_leaks(agent, lease, _target_tip(agent, main), {commit}, None)


def of_checkout(context: Context, base: str | None, *, staged: bool = False) -> LeaseCheck:
    checkout = context.place.checkout
    if checkout is None:
        hint = "Run it in a checkout, or name an agent."
        raise InputError("not_a_repo", "there is no checkout here to check", hint)
    if staged and base is None:
        return _check_next_commit(context, checkout)
    if base is None:
        against, label = _local_or_remote_main(context) or context.main_tip(), "the main branch"
    else:
        against, label = _resolve(checkout, base), base
    lease = Lease(rules.read(checkout, against, label), ignore_case=context.ignores_case)
    if not lease.has_rules:
        raise _no_lease(label)
    if staged:
        return _check_staged(None, checkout, lease, against)
    # `--base` is for CI, where ignored files come from the job and not from the change.
    check_ignored = base is None and lease.has_forbidden_paths
    status = agent_changes.of_checkout(checkout, ignored=check_ignored)
    found = violations.find(checkout, lease, against, {_resolve(checkout, "HEAD")}, status)
    return LeaseCheck(None, against, True, violations.sorted_unique(found))


def _target_tip(agent: Agent, main: str) -> str:
    """The rules come from main, but the changes count from the branch that they are for."""
    return agent.target_tip() if agent.record.lands_on else main


def _check_next_commit(context: Context, checkout: Path) -> LeaseCheck:
    """The pre-commit hook's check. It must also work in CI, and before main has a lease."""
    against = _local_or_remote_main(context) or refs.resolve(checkout, "HEAD")
    if against and (file := rules.read(checkout, against, "the main branch")):
        return _check_staged(None, checkout, Lease(file, ignore_case=context.ignores_case), against)
    # Main has no lease yet. Allow the commit only if it has a valid lease file staged.
    env = {name: os.environ[name] for name in ("GIT_INDEX_FILE",) if name in os.environ}
    staged_lease = git(checkout, "cat-file", "blob", f":{rules.FILE}", env=env, check=False)
    if not staged_lease.ok:
        raise _no_lease("the main branch")
    rules.parse(staged_lease.raw, rules.FILE)
    return LeaseCheck(None, against or "", False, ())


def _local_or_remote_main(context: Context) -> str | None:
    """The main branch's tip. A CI checkout often has only the remote's copy of that branch."""
    configured = context.settings.main_branch
    default = refs.points_at(context.repo, f"{_ORIGIN}HEAD", _ORIGIN)
    names = [configured] if configured else list(filter(None, (default, "main", "master")))
    candidates = [prefix + name for prefix in (refs.HEADS, _ORIGIN) for name in names]
    return next(filter(None, (refs.resolve(context.repo, ref) for ref in candidates)), None)


def _no_lease(branch: str) -> InputError:
    hint = f"Run `agenthome lease init`, and commit the file to {branch}."
    return InputError("no_lease", f"there is no {rules.FILE} on {branch}", hint)


def _violations_and_leaks(
    agent: Agent, lease: Lease, base: str, heads: set[str], status: Status | None
) -> tuple[Violation, ...]:
    where = agent.worktree if status else agent.repo
    found = list(violations.find(where, lease, base, heads, status))
    own_secrets = secrets.current_and_former(agent.home)
    if own_secrets:
        found += violations.find_leaks(where, own_secrets, base, heads, status)
    return violations.sorted_unique(
        Violation(secrets.mask(each.path, own_secrets), secrets.mask(each.reason, own_secrets))
        for each in found
    )


def _check_staged(name: str | None, worktree: Path, lease: Lease, base: str) -> LeaseCheck:
    # `git commit -a` and `git commit PATH` give their hooks a temporary index.
    index = os.environ.get("GIT_INDEX_FILE")
    found = violations.in_index(worktree, lease, base, worktree / index if index else None)
    return LeaseCheck(name, base, lease.has_rules, violations.sorted_unique(found))


def _resolve(worktree: Path, revision: str) -> str:
    if commit := refs.resolve_user_input(worktree, revision):
        return commit
    hint = "Check its name, and fetch it: a CI checkout often has one commit only."
    raise InputError("unknown_base", f"'{revision}' is not a commit in this repo", hint)
